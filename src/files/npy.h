// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "falconet/tensor.h"

namespace falconet::files {

bool is_npy(std::string_view content);

/// Reads either order of axes and either byte order, into a dense tensor.
Tensor decode_npy(std::string_view content);

/// bfloat16, for which the format has no name, is widened to float32.
std::string encode_npy(const Tensor& tensor);

}  // namespace falconet::files
