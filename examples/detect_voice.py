"""Says when someone speaks, as the sound streams in.

    ffmpeg -i SOUND -ar 16000 -ac 1 -f s16le - | python detect_voice.py MODEL.onnx

It takes silero_vad.onnx from github.com/snakers4/silero-vad.
"""

import sys

import numpy as np

import falconet

RATE = 16000
CHUNK = 512  # The samples in a step,
CONTEXT = 64  # and those before them that the model sees again.


def main(model: str) -> None:
    session = falconet.Session(model, threads=1, state={"state": "stateN"})
    window = np.zeros((1, CONTEXT + CHUNK), np.float32)
    is_speaking = False
    seconds = 0.0
    while len(chunk := sys.stdin.buffer.read(2 * CHUNK)) == 2 * CHUNK:
        falconet.copy(window[:, -CONTEXT:], out=window[:, :CONTEXT])
        falconet.convert(np.frombuffer(chunk, "<i2"), out=window[0, CONTEXT:], scale=2**-15)
        outputs = session.run({"input": window, "sr": np.array(RATE)})
        # Two thresholds keep a wavering voice from flickering.
        if (outputs["output"].item() > (0.35 if is_speaking else 0.5)) != is_speaking:
            is_speaking = not is_speaking
            print(f"{seconds:.2f} s: {'speech' if is_speaking else 'silence'}", flush=True)
        seconds += CHUNK / RATE


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
