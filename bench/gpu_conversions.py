"""Times float32 to float16 and back at 4000x4000, in all four pairings of host and GPU memory."""

import itertools

import falconet
from bench import tables
from bench.measure import median_milliseconds
from bench.record import Record, Row, argument_parser
from falconet import Tensor

_SHAPE = (4000, 4000)
_RUNS = 21
# A conversion moves 6 bytes for each element, and a copy of float32 moves 8.
_BYTES_BESIDE_COPY = 6 / 8


def measure(gpu: falconet.Device, source: str, destination: str) -> Row:
    """Within one memory the baseline is a copy's bandwidth; between the two, the transfer alone."""
    devices = {"host": falconet.Device(), "device": gpu}

    def operands(before: str, after: str) -> tuple[Tensor, Tensor]:
        return (
            Tensor.zeros(_SHAPE, before, device=devices[source]),
            Tensor.zeros(_SHAPE, after, device=devices[destination]),
        )

    row: Row = {"device": gpu.name, "route": f"{source} to {destination}"}
    for before, after in ("float32", "float16"), ("float16", "float32"):
        if source == destination:
            copied, share = "float32", _BYTES_BESIDE_COPY
        else:  # The host's operand is what crosses the bus.
            copied, share = (before if source == "host" else after), 1
        convert = median_milliseconds(_RUNS, falconet.convert, *operands(before, after))
        copy = median_milliseconds(_RUNS, falconet.copy, *operands(copied, copied))
        row |= {f"to_{after}": convert, f"to_{after}_speed": share * copy / convert}
    return row


def main() -> None:
    parser = argument_parser("python -m bench.gpu_conversions", __doc__)
    parser.add_argument("--devices", nargs="+", default=["opencl", "vulkan"])
    arguments = parser.parse_args()

    record = Record.start(parser, arguments)
    for gpu in map(falconet.Device, arguments.devices):
        record.gpu = gpu.hardware
        for source, destination in itertools.product(("host", "device"), repeat=2):
            record.add("gpu_conversions", measure(gpu, source, destination))
    tables.report(record, arguments.json)


if __name__ == "__main__":
    main()
