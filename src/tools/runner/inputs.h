// A model's inputs, read from the user's files or filled with random values.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "falconet/model.h"
#include "falconet/tensor.h"
#include "tools/runner/setup.h"

namespace falconet::tools {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A picture that went into an input.
struct FedPicture {
  Tensor pixels;   ///< RGB, the right way up.
  Transform back;  ///< From the input's coordinates to the picture's.
  Shape size;      ///< The input's height and width.
};

struct Feeds {
  std::vector<NamedTensor> tensors;
  std::vector<FedPicture> pictures;
  /// Tells the user what was assumed on their behalf.
  std::vector<std::string> notes;
};

/// An input without a file gets seeded random values, unless it is optional. `shape_advice` is
/// appended to the error that asks for a --shape.
Feeds make_feeds(const Model& model, const InputOptions& options,
                 std::string_view shape_advice = {});

/// Reads a .npy file or an ONNX TensorProto.
Tensor read_tensor_file(const std::filesystem::path& path);

}  // namespace falconet::tools
