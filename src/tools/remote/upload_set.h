// The upload set: the files that a remote job needs on the board, and their paths there.
//
// A plain relative path stays as it is, below the board's working folder. Any other goes below a
// folder beside that one, which stands for the root. Taking that folder's name out of what comes
// back then leaves the user's own paths.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>

#include "tools/console/console.h"

namespace falconet::tools::remote {

std::filesystem::path path_on_board(const std::filesystem::path& path);
std::string with_users_paths(std::string_view text);

/// Each `add_` function returns the text to use on the board's command line for its argument.
class UploadSet {
 public:
  std::string add_file(const std::filesystem::path& path);
  /// A model or a folder of them, with any external data.
  std::string add_models(const std::filesystem::path& path);
  /// The same, and in a folder also the test data beside each.
  std::string add_models_and_test_data(const std::filesystem::path& path);
  /// The value of an --input: [MODEL.onnx:][NAME=]FILE.
  std::string add_input(std::string_view value);

  /// Returns the next frame to send, or the empty string once all files are sent.
  std::string next_frame(Console& console);

 private:
  /// `file` lies in or below `given`, which is what the user named.
  void add_below(const std::filesystem::path& given, const std::filesystem::path& file);

  std::map<std::filesystem::path, std::filesystem::path> sources_;  // By their paths on the board.
  std::filesystem::path current_;
  std::ifstream stream_;
  std::int64_t sent_bytes_ = 0;
};

/// The value of an --input or a --shape, with any "MODEL.onnx:" as the board calls that model.
std::string with_model_path_on_board(std::string_view value);

}  // namespace falconet::tools::remote
