// Recognizes the files that people most often mistake for ONNX models.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace falconet::onnx {

/// What a file that failed to read as ONNX really is, and how to get an ONNX one, if its first
/// bytes or its name tell.
std::optional<std::string> describe_foreign_file(std::string_view name, std::string_view bytes);

}  // namespace falconet::onnx
