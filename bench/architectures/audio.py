"""Speech recognition, synthesis and enhancement."""

import torch
import transformers
from torch import nn

from bench.architectures.export_case import ExportCase, noise


def whisper() -> ExportCase:
    config = transformers.WhisperConfig(
        d_model=48, encoder_layers=1, decoder_layers=1, max_source_positions=50, init_std=0.1
    )
    return ExportCase(
        transformers.WhisperModel(config),
        [(torch.randn(1, 80, 100), torch.randint(0, 1000, (1, length))) for length in (4, 9)],
        lambda network, mels, text: network(mels, decoder_input_ids=text, use_cache=False)[0],
        dynamo=True,
    )


def wav2vec2() -> ExportCase:
    config = transformers.Wav2Vec2Config(
        hidden_size=96, num_hidden_layers=2, intermediate_size=128, conv_dim=[32] * 7
    )
    network = transformers.Wav2Vec2ForCTC(config)
    return ExportCase(network, noise((1, 8000), (2, 5000)), lambda n, x: n(x).logits)


def hifigan() -> ExportCase:
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=64)
    return ExportCase(transformers.SpeechT5HifiGan(config), noise((1, 12, 80), (1, 7, 80)))


class _Denoiser(nn.Module):  # type: ignore[misc]
    """Masks a spectrogram with the output of two recurrent layers."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(120))
        self.gru = nn.GRU(61, 40, num_layers=2, batch_first=True)
        self.lstm = nn.LSTM(40, 24, batch_first=True, bidirectional=True)
        self.mask = nn.Sequential(nn.Linear(48, 61), nn.Sigmoid())

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        spectrum = torch.stft(samples, 120, 40, window=self.window, return_complex=False)
        magnitudes = spectrum.norm(dim=-1).transpose(1, 2)
        return magnitudes * self.mask(self.lstm(self.gru(magnitudes.log1p())[0])[0])


def recurrent_denoiser() -> ExportCase:
    return ExportCase(_Denoiser(), noise((1, 2000), (1, 3333)))


CASES = [whisper, wav2vec2, hifigan, recurrent_denoiser]
