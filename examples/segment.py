"""Cuts a person out of a picture, and paints the background green.

    python segment.py MODEL.onnx PICTURE CUT_OUT.png

It takes MediaPipe's selfie segmenter, as selfie_segmentation_landscape.onnx from
github.com/keijiro/SelfieBarracuda.
"""

import sys

import numpy as np

import falconet


def main(model: str, source: str, target: str) -> None:
    session = falconet.Session(model)
    picture = falconet.read_picture(source)
    pixels = np.empty((1, 144, 256, 3), np.float32)
    back = falconet.to_tensor(picture, pixels, sampling="area")
    (person,) = session.run({session.inputs[0].name: pixels}).values()

    # The same map that takes points back to the picture takes the whole mask there.
    mask = np.empty((*picture.shape[:2], 1), np.uint8)
    falconet.to_tensor(falconet.to_picture(person, format="grey"), mask, warp=back, padding=0)
    background = mask < 128
    falconet.fill(picture, (0, 177, 64), mask=background)
    falconet.write_picture(target, picture)
    print(f"the person covers {1 - background.mean():.0%}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
