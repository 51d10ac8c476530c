"""Detection, segmentation, optical flow, video and image generation."""

import timm
import torch
import transformers
from torch import nn
from torchvision import models
from torchvision.models import detection
from ultralytics.nn import tasks as yolo_tasks

from bench.architectures.specimen import Specimen, noise, settle


def _pictures(*sizes: tuple[int, int]) -> list[tuple[torch.Tensor, ...]]:
    return noise(*[(1, 3, *size) for size in sizes])


def _settled(network: nn.Module, side: int) -> nn.Module:
    return settle(network, torch.rand(2, 3, side, side))


def _detector(kind: type[nn.Module], **options: object) -> Specimen:
    backbone = _settled(models.mobilenet_v3_small().features[:7], 96)
    backbone.out_channels = 40
    anchors = detection.anchor_utils.AnchorGenerator(((16, 32, 64),), ((0.5, 1.0, 2.0),))
    key = "anchor_generator" if kind is detection.RetinaNet else "rpn_anchor_generator"
    network = kind(backbone, min_size=128, max_size=160, **{key: anchors}, **options)
    samples = noise((3, 96, 120), (3, 130, 100))
    return Specimen(network, samples, lambda network, x: tuple(network([x])[0].values()))


def mask_rcnn() -> Specimen:
    return _detector(
        detection.MaskRCNN, num_classes=3, rpn_post_nms_top_n_test=20, box_detections_per_img=4
    )


def keypoint_rcnn() -> Specimen:
    return _detector(detection.KeypointRCNN, num_classes=2, rpn_post_nms_top_n_test=3)


def retinanet() -> Specimen:
    specimen = _detector(
        detection.RetinaNet, num_classes=3, score_thresh=0.5, detections_per_img=10
    )
    # The initial head gives every box the same low score.
    for module in specimen.network.head.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.normal_(0, 0.04)
            module.bias.zero_()
    return specimen


def yolo11_segment() -> Specimen:
    network = _settled(yolo_tasks.SegmentationModel("yolo11n-seg.yaml", verbose=False), 128)
    head = network.model[-1]
    head.export = head.dynamic = True
    head.format = "onnx"
    return Specimen(network, _pictures((128, 128), (96, 160)))


def deeplab_v3() -> Specimen:
    network = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return Specimen(
        _settled(network, 96), _pictures((97, 129), (64, 80)), lambda network, x: network(x)["out"]
    )


def lraspp() -> Specimen:
    network = _settled(models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), 96)
    return Specimen(network, _pictures((96, 128)), lambda n, x: n(x)["out"], dynamo=True)


def segformer() -> Specimen:
    config = transformers.SegformerConfig(depths=[1, 1, 1, 1], num_labels=5)
    network = transformers.SegformerForSemanticSegmentation(config)
    return Specimen(network, _pictures((64, 96), (128, 64)), lambda n, x: n(x).logits)


def deformable_detr() -> Specimen:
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
    return Specimen(network, _pictures((96, 128)), lambda n, x: n(x).last_hidden_state, dynamo=True)


def swin_v2() -> Specimen:
    swin = models.swin_transformer
    network = swin.SwinTransformer(
        [4, 4], 24, [2, 2], [2, 4], [4, 4],
        block=swin.SwinTransformerBlockV2, downsample_layer=swin.PatchMergingV2,
    )  # fmt: skip
    return Specimen(network, _pictures((72, 56)))


def mobilevit() -> Specimen:
    return Specimen(_settled(timm.create_model("mobilevit_xxs"), 128), _pictures((160, 96)))


def raft() -> Specimen:
    frames = (torch.rand(1, 3, 128, 160), torch.rand(1, 3, 128, 160))
    network = models.optical_flow.raft_small()
    return Specimen(network, [frames], lambda n, *pair: n(*pair, num_flow_updates=2)[-1])


def video_resnet() -> Specimen:
    video = models.video.resnet
    makers = [video.Conv3DSimple, video.Conv2Plus1D, video.Conv3DNoTemporal, video.Conv3DNoTemporal]
    network = video.VideoResNet(video.BasicBlock, makers, [1] * 4, video.BasicStem)
    settle(network, torch.rand(2, 3, 4, 48, 48))
    return Specimen(network, noise((1, 3, 4, 48, 48), (2, 3, 5, 40, 32)))


def volume_autoencoder() -> Specimen:
    network = nn.Sequential(
        nn.Conv3d(1, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.PReLU(8), nn.MaxPool3d(2),
        nn.Conv3d(8, 16, 3, padding=2, dilation=2), nn.InstanceNorm3d(16), nn.ELU(),
        nn.AvgPool3d(2), nn.ConvTranspose3d(16, 8, 3, 2, 1, 1), nn.Mish(),
        nn.Upsample(scale_factor=2, mode="trilinear"), nn.Conv3d(8, 3, 1), nn.Softmax(1),
    )  # fmt: skip
    return Specimen(network, noise((1, 1, 12, 16, 20), (1, 1, 8, 24, 12)), dynamo=True)


def style_transfer() -> Specimen:
    def block(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    network = nn.Sequential(
        block(3, 16, 9, 1), block(16, 32, 3, 2), block(32, 32, 3, 2),
        nn.Upsample(scale_factor=2, mode="bicubic"), block(32, 12, 3, 1), nn.PixelShuffle(2),
    )  # fmt: skip
    return Specimen(network, _pictures((64, 48), (37, 53)), opset=11)


SPECIMENS = [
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
