"""Detection, segmentation, optical flow, video and image generation."""

import timm
import torch
import transformers
from torch import nn
from torchvision import models
from torchvision.models import detection
from ultralytics.nn import tasks as yolo_tasks

from bench.architectures.export_case import ExportCase, calibrate, noise


def _pictures(*sizes: tuple[int, int]) -> list[tuple[torch.Tensor, ...]]:
    return noise(*[(1, 3, *size) for size in sizes])


def _calibrated(network: nn.Module, side: int) -> nn.Module:
    return calibrate(network, torch.rand(2, 3, side, side))


def _detector(kind: type[nn.Module], **options: object) -> ExportCase:
    backbone = _calibrated(models.mobilenet_v3_small().features[:7], 96)
    backbone.out_channels = 40
    anchors = detection.anchor_utils.AnchorGenerator(((16, 32, 64),), ((0.5, 1.0, 2.0),))
    key = "anchor_generator" if kind is detection.RetinaNet else "rpn_anchor_generator"
    network = kind(backbone, min_size=128, max_size=160, **{key: anchors}, **options)
    samples = noise((3, 96, 120), (3, 130, 100))
    return ExportCase(network, samples, lambda network, x: tuple(network([x])[0].values()))


def mask_rcnn() -> ExportCase:
    return _detector(
        detection.MaskRCNN, num_classes=3, rpn_post_nms_top_n_test=20, box_detections_per_img=4
    )


def keypoint_rcnn() -> ExportCase:
    return _detector(detection.KeypointRCNN, num_classes=2, rpn_post_nms_top_n_test=3)


def retinanet() -> ExportCase:
    case = _detector(detection.RetinaNet, num_classes=3, score_thresh=0.5, detections_per_img=10)
    # The initial head gives every box the same low score.
    for module in case.network.head.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.normal_(0, 0.04)
            module.bias.zero_()
    return case


def yolo11_segment() -> ExportCase:
    network = _calibrated(yolo_tasks.SegmentationModel("yolo11n-seg.yaml", verbose=False), 128)
    head = network.model[-1]
    head.export = head.dynamic = True
    head.format = "onnx"
    return ExportCase(network, _pictures((128, 128), (96, 160)))


def deeplab_v3() -> ExportCase:
    network = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return ExportCase(
        _calibrated(network, 96),
        _pictures((97, 129), (64, 80)),
        lambda n, x: n(x)["out"],
    )


def lraspp() -> ExportCase:
    network = _calibrated(models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), 96)
    return ExportCase(network, _pictures((96, 128)), lambda n, x: n(x)["out"], dynamo=True)


def segformer() -> ExportCase:
    config = transformers.SegformerConfig(depths=[1, 1, 1, 1], num_labels=5)
    network = transformers.SegformerForSemanticSegmentation(config)
    return ExportCase(network, _pictures((64, 96), (128, 64)), lambda n, x: n(x).logits)


def deformable_detr() -> ExportCase:
    backbone = transformers.ResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32, 32, 64], depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = transformers.DeformableDetrConfig(
        backbone_config=backbone,
        d_model=64,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=20,
        disable_custom_kernels=True,
    )
    network = transformers.DeformableDetrModel(config)
    return ExportCase(
        network, _pictures((96, 128)), lambda n, x: n(x).last_hidden_state, dynamo=True
    )


def swin_v2() -> ExportCase:
    swin = models.swin_transformer
    network = swin.SwinTransformer(
        [4, 4], 24, [2, 2], [2, 4], [4, 4],
        block=swin.SwinTransformerBlockV2, downsample_layer=swin.PatchMergingV2,
    )  # fmt: skip
    return ExportCase(network, _pictures((72, 56)))


def mobilevit() -> ExportCase:
    return ExportCase(_calibrated(timm.create_model("mobilevit_xxs"), 128), _pictures((160, 96)))


def raft() -> ExportCase:
    frames = (torch.rand(1, 3, 128, 160), torch.rand(1, 3, 128, 160))
    network = models.optical_flow.raft_small()
    return ExportCase(network, [frames], lambda n, *pair: n(*pair, num_flow_updates=2)[-1])


def video_resnet() -> ExportCase:
    video = models.video.resnet
    makers = [video.Conv3DSimple, video.Conv2Plus1D, video.Conv3DNoTemporal, video.Conv3DNoTemporal]
    network = video.VideoResNet(video.BasicBlock, makers, [1] * 4, video.BasicStem)
    calibrate(network, torch.rand(2, 3, 4, 48, 48))
    return ExportCase(network, noise((1, 3, 4, 48, 48), (2, 3, 5, 40, 32)))


def volume_autoencoder() -> ExportCase:
    network = nn.Sequential(
        nn.Conv3d(1, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.PReLU(8), nn.MaxPool3d(2),
        nn.Conv3d(8, 16, 3, padding=2, dilation=2), nn.InstanceNorm3d(16), nn.ELU(),
        nn.AvgPool3d(2), nn.ConvTranspose3d(16, 8, 3, 2, 1, 1), nn.Mish(),
        nn.Upsample(scale_factor=2, mode="trilinear"), nn.Conv3d(8, 3, 1), nn.Softmax(1),
    )  # fmt: skip
    return ExportCase(network, noise((1, 1, 12, 16, 20), (1, 1, 8, 24, 12)), dynamo=True)


def style_transfer() -> ExportCase:
    def block(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    network = nn.Sequential(
        block(3, 16, 9, 1), block(16, 32, 3, 2), block(32, 32, 3, 2),
        nn.Upsample(scale_factor=2, mode="bicubic"), block(32, 12, 3, 1), nn.PixelShuffle(2),
    )  # fmt: skip
    return ExportCase(network, _pictures((64, 48), (37, 53)), opset=11)


CASES = [
    mask_rcnn,
    keypoint_rcnn,
    retinanet,
    yolo11_segment,
    deeplab_v3,
    lraspp,
    segformer,
    deformable_detr,
    swin_v2,
    mobilevit,
    raft,
    video_resnet,
    volume_autoencoder,
    style_transfer,
]
