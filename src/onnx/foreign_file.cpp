#include "onnx/foreign_file.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/fail.h"

namespace falconet::onnx {
namespace {

struct Format {
  std::string_view description;
  std::string_view advice;
  std::array<std::string_view, 4> extensions{};
  std::string_view signature{};
  std::size_t signature_offset = 0;
};

constexpr std::string_view use_the_original =
    "Use the ONNX file that it was converted from, or export one from the original model "
    "(torch.onnx.export, tf2onnx or paddle2onnx).";
constexpr std::string_view export_from_pytorch =
    "Load it in PyTorch and write an ONNX file with torch.onnx.export; for Ultralytics, run "
    "`yolo export model=FILE format=onnx`.";

// A file's bytes are trusted before its name, and earlier rows before later ones.
constexpr std::array formats = {
    Format{"a Git LFS pointer",
           "Run `git lfs pull` in its repository, or download the file itself.",
           {},
           "version https://git-lfs"},
    Format{"a file that is named as a TFLite model but lacks that format's mark",
           "Copy or download it again.",
           {".tflite", ".lite"}},
    Format{"an ONNX Runtime .ort model", use_the_original, {".ort"}, "ORTM", 4},
    Format{"an ncnn model", use_the_original, {".param"}, "7767517"},
    Format{"an MNN model", use_the_original, {".mnn"}},
    Format{"a TNN model", use_the_original, {".tnnproto", ".tnnmodel"}},
    Format{"a PyTorch file", export_from_pytorch, {".pt", ".pth", ".ckpt", ".safetensors"}},
    Format{"a TensorFlow or Keras model",
           "Convert it with `python -m tf2onnx.convert`.",
           {".pb", ".h5", ".keras"},
           "\x89HDF"},
    Format{"a PaddlePaddle model", "Convert it with paddle2onnx.", {".pdmodel", ".pdiparams"}},
};

// Containers, which say less than a name does.
constexpr std::array containers = {
    Format{"a zip archive",
           "Unpack it, or if PyTorch saved it, write an ONNX file with torch.onnx.export.",
           {},
           "PK\x03\x04"},
    Format{"a gzip archive", "Unpack it first.", {}, "\x1F\x8B"},
    Format{"a web page", "Download the raw file rather than the page that shows it.", {}, "<!"},
    Format{"a web page", "Download the raw file rather than the page that shows it.", {}, "<html"},
};

}  // namespace

std::optional<std::string> describe_foreign_file(std::string_view name, std::string_view bytes) {
  std::string lower_name(name);
  for (char& letter : lower_name) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  const auto has_signature = [&](const Format& format) {
    return !format.signature.empty() && bytes.size() > format.signature_offset &&
           bytes.substr(format.signature_offset).starts_with(format.signature);
  };
  const auto has_extension = [&](const Format& format) {
    return std::any_of(format.extensions.begin(), format.extensions.end(), [&](auto extension) {
      return !extension.empty() && lower_name.ends_with(extension);
    });
  };
  const auto describe = [](const Format& format) {
    return message("this is {}, not an ONNX model. {}", format.description, format.advice);
  };
  for (const Format& format : formats) {
    if (has_signature(format)) return describe(format);
  }
  for (const Format& format : formats) {
    if (has_extension(format)) return describe(format);
  }
  for (const Format& format : containers) {
    if (has_signature(format)) return describe(format);
  }
  return std::nullopt;
}

}  // namespace falconet::onnx
