#include "tools/runner/inputs.h"

#include <algorithm>
#include <map>
#include <random>

#include "core/tensor_access.h"
#include "files/file.h"
#include "files/npy.h"
#include "files/picture.h"
#include "image/channels.h"
#include "onnx/reader.h"
#include "tools/console/console.h"
#include "tools/runner/find_files.h"
#include "tools/runner/input_flags.h"
#include "tools/runner/model_graph.h"

namespace falconet::tools {
namespace {

Tensor decode_tensor(std::string_view content) {
  if (files::is_npy(content)) return files::decode_npy(content);
  try {
    const StoredTensor stored = onnx::read_tensor({std::as_bytes(std::span(content))});
    Tensor tensor = Tensor::uninitialized(stored.type.dtype, stored.type.shape);
    copy_elements(HostView::dense(stored.bytes.data.data(), stored.type),
                  TensorAccess::view(tensor));
    return tensor;
  } catch (const Error& error) {
    fail(ErrorCode::invalid_argument,
         "this is not a .npy, JPEG, PNG or BMP file, and reading it as an ONNX tensor failed: {}",
         error.what());
  }
}

Tensor random_tensor(DType dtype, const Shape& shape, std::mt19937& generator) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  const HostView view = TensorAccess::view(tensor);
  // Bytes are taken for pixels. Other integers may be indices or masks, where 0 and 1 are safe.
  const double limit = is_float(dtype) ? 1 : is_byte(dtype) ? 256 : 2;
  const double lowest = dtype == DType::i8 ? -128 : 0;
  for (Index index = 0, count = view.count(); index < count; ++index) {
    // The standard's distributions differ between libraries, but its generator does not.
    const double value = static_cast<double>(generator() >> 8U) * 0x1p-24 * limit + lowest;
    view.store(index, is_float(dtype) ? value : std::floor(value));
  }
  return tensor;
}

class FeedMaker {
 public:
  FeedMaker(const Model& model, const InputOptions& options, std::string_view shape_advice)
      : model_(model),
        shape_advice_(shape_advice),
        flags_(match_input_flags(model, options)),
        picture_options_(picture_options(options)) {}

  Feeds make() {
    for (const ValueInfo& input : model_.inputs()) {
      if (flags_.shapes.contains(input.name)) learn_sizes(input, flags_.shapes[input.name]);
    }
    // Files come before the random inputs, since they may give the sizes of named axes.
    for (const ValueInfo& input : model_.inputs()) {
      if (flags_.files.contains(input.name)) add(input, read(input));
    }
    for (const ValueInfo& input : model_.inputs()) {
      const bool is_wanted = !input.is_optional || flags_.shapes.contains(input.name);
      if (is_wanted && !flags_.files.contains(input.name)) add(input, generate(input));
    }
    return std::move(feeds_);
  }

 private:
  void add(const ValueInfo& input, Tensor tensor) {
    learn_sizes(input, tensor.shape());
    feeds_.tensors.push_back({input.name, std::move(tensor)});
  }

  void learn_sizes(const ValueInfo& input, const Shape& shape) {
    if (input.is_sequence) refuse(input, "is a sequence, which only C++ and Python can feed");
    if (!input.shape || input.shape->size() != shape.size()) return;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      // Some exporters write "?" or "-1" on every dynamic axis, without meaning that they are
      // equal.
      if (!name.empty() && name != "?" && name != "-1") named_sizes_.emplace(name, shape[axis]);
    }
  }

  Tensor read(const ValueInfo& input) {
    const std::filesystem::path& path = flags_.files[input.name];
    std::optional<files::Picture> picture;
    Tensor tensor;
    files::decode_file(path, [&](std::string_view content) {
      if (files::is_picture(content)) {
        picture = files::decode_picture(content);
      } else {
        tensor = decode_tensor(content);
      }
    });
    if (picture) return from_picture(input, *picture);
    if (flags_.shapes.contains(input.name) && flags_.shapes[input.name] != tensor.shape()) {
      refuse(input, message("is {} by --shape, but {} holds {}", flags_.shapes[input.name],
                            path.string(), tensor.shape()));
    }
    return tensor;
  }

  Tensor from_picture(const ValueInfo& input, const files::Picture& picture) {
    Tensor tensor = Tensor::uninitialized(input.dtype, resolve_shape(input));
    try {
      const Tensor pixels = picture.upright();
      const Transform back = convert_picture(pixels, input, tensor);
      const Tensor planes = as_planes(tensor, picture_options_.layout);
      feeds_.pictures.push_back({pixels, back, without(planes.shape(), 0)});
    } catch (const Error& error) {
      refuse(input, message("was given a picture: {}", error.what()));
    }
    if (is_float(input.dtype) && !picture_options_.deviation) {
      note(input, "gets its pixels divided by 255; --std sets another scale");
    }
    return tensor;
  }

  // Quantized models are mostly calibrated so that the pixels span their input's bytes.
  Transform convert_picture(const Tensor& pixels, const ValueInfo& input, Tensor tensor) {
    ToTensorOptions options = picture_options_;
    const std::optional quantization = quantization_of(model_, input.name);
    if (quantization && (options.deviation || options.mean != ToTensorOptions().mean)) {
      tensor.set_quantization(quantization);
    } else if (quantization && input.dtype == DType::i8) {
      options.mean.fill(-std::numeric_limits<std::int8_t>::min());
      note(input, "gets its pixels less 128; with --mean or --std, real values are quantized");
    }
    return to_tensor(ImageView::of(pixels), tensor, options);
  }

  Tensor generate(const ValueInfo& input) {
    Tensor tensor = random_tensor(input.dtype, resolve_shape(input), generator_);
    note(input, message("has no --input, so it gets seeded random values: {} {}", input.dtype,
                        tensor.shape()));
    return tensor;
  }

  Shape resolve_shape(const ValueInfo& input) {
    if (flags_.shapes.contains(input.name)) return flags_.shapes[input.name];
    if (input.is_sequence) return {};  // Refused when it is added.
    if (!input.shape) ask_for_shape(input, {1, 3, example_side, example_side}, "all of them");

    const Index example = input.shape->size() >= 4 ? example_side : example_length;
    bool is_resolved = true;
    Shape shape;
    for (const Dimension& axis : *input.shape) {
      if (axis.size || named_sizes_.contains(axis.name)) {
        shape.push_back(axis.size ? *axis.size : named_sizes_[axis.name]);
      } else if (shape.empty() || axis.name.starts_with("batch")) {
        note(input, message("has an open batch size in {}; using 1", shape_to_string(input)));
        shape.push_back(1);
      } else {
        is_resolved = false;
        shape.push_back(example);
      }
    }
    if (!is_resolved) ask_for_shape(input, shape, std::to_string(example));
    return shape;
  }

  [[noreturn]] void ask_for_shape(const ValueInfo& input, const Shape& example,
                                  std::string_view guessed) const {
    std::vector<std::string> extents;
    for (const Index extent : example) extents.push_back(std::to_string(extent));
    // With the model's name, the flag also works in a run over many models.
    const std::string file = std::filesystem::path(model_.name()).filename().string();
    const std::string value = message("{}{}={}", is_named_as_model(file) ? file + ":" : "",
                                      input.name, join(extents, "x"));
    refuse(input, message("is declared as {}, which leaves sizes open. With yours in place of {}, "
                          "add: --shape {}{}",
                          shape_to_string(input), guessed, shell_word(value), shape_advice_));
  }

  void note(const ValueInfo& input, std::string_view text) {
    feeds_.notes.push_back(message("input {} {}", quote(input.name), text));
  }

  [[noreturn]] void refuse(const ValueInfo& input, std::string_view text) const {
    fail(ErrorCode::invalid_argument, "{}: input {} {}", model_.name(), quote(input.name), text);
  }

  static constexpr Index example_side = 224;
  static constexpr Index example_length = 128;

  const Model& model_;
  std::string_view shape_advice_;
  InputFlags flags_;
  ToTensorOptions picture_options_;
  std::map<std::string, Index> named_sizes_;
  std::mt19937 generator_;
  Feeds feeds_;
};

}  // namespace

Feeds make_feeds(const Model& model, const InputOptions& options, std::string_view shape_advice) {
  return FeedMaker(model, options, shape_advice).make();
}

Tensor read_tensor_file(const std::filesystem::path& path) {
  return files::decode_file(path, decode_tensor);
}

}  // namespace falconet::tools
