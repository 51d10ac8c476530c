"""Real pictures from Debian's opencv-doc, in two sets that share no scene."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

FOLDER = Path("/usr/share/doc/opencv-doc")

CALIBRATION = """
    227943776_1.jpg aero1.jpg aloeL.jpg apple.jpg baboon.jpg basketball1.png board.jpg building.jpg
    Cascade_Classifier_Tutorial_Result_Haar.jpg detect_test1.jpg ela_original.jpg graf1.png
    Laplace_Operator_Tutorial_Original_Image.jpg left.jpg leuvenA.jpg licenseplate_motion.jpg
    newspaper.jpg rubberwhale1.png scenetext01.jpg scenetext02.jpg scenetext04.jpg
    squirrel_cls.jpg starry_night.jpg studentsSample_input.jpg
""".split()  # noqa: SIM905
TEST = """
    000.jpg 230501201_1.jpg ab-1.jpg astra_color.jpg butterfly.jpg cat_det.jpg chicky_512.png
    facereg.jpg fruits.jpg fusion_mertens.jpg home.jpg julia_facedetect_sample.jpg left01.jpg
    messi5.jpg orange.jpg person_multi_det.jpg pexels_double_decker_bus.jpg plant.jpg
    Remap_Tutorial_Original_Image.jpg scenetext05.jpg scenetext06.jpg space_shuttle.jpg
    Template_Matching_Original_Image.jpg yolo.jpg
""".split()  # noqa: SIM905


def crops(names: Sequence[str], width: int, height: int) -> Iterator[Image.Image]:
    """Seeded random parts of the pictures in turn, at this size, without end."""
    paths = {path.name: path for path in FOLDER.rglob("*")}
    if not paths:
        raise SystemExit("the pictures are missing: install Debian's opencv-doc")
    generator = np.random.default_rng(0)
    for picture in cycle([Image.open(paths[name]).convert("RGB") for name in names]):
        zoom = min(picture.width / width, picture.height / height) * generator.uniform(0.6, 1)
        left = generator.uniform() * (picture.width - width * zoom)
        top = generator.uniform() * (picture.height - height * zoom)
        box = (left, top, left + width * zoom, top + height * zoom)
        yield picture.resize((width, height), Image.Resampling.BILINEAR, box)
