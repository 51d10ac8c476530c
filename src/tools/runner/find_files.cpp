#include "tools/runner/find_files.h"

#include <algorithm>
#include <map>

#include "core/fail.h"

namespace falconet::tools {
namespace {

namespace fs = std::filesystem;

std::vector<FoundFile> search(const fs::path& folder, std::string_view extension) {
  std::vector<FoundFile> found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == extension && !entry.is_directory()) {
      found.push_back({entry.path().lexically_relative(folder).string(), entry.path()});
    }
  }
  if (found.empty()) {
    fail(ErrorCode::invalid_argument, "there is no {} file in or below {}", extension,
         folder.string());
  }
  std::ranges::sort(found, {}, &FoundFile::name);
  return found;
}

}  // namespace

std::vector<FoundFile> find_files(const std::vector<fs::path>& paths, std::string_view extension) {
  std::vector<FoundFile> found;
  for (const fs::path& path : paths) {
    if (!fs::exists(path)) fail(ErrorCode::io, "there is no file or folder {}", path.string());
    if (fs::is_directory(path)) {
      std::ranges::move(search(path, extension), std::back_inserter(found));
    } else {
      found.push_back({path.filename().string(), path});
    }
  }

  std::map<std::string, int> uses;
  for (const FoundFile& file : found) ++uses[file.name];
  for (FoundFile& file : found) {
    if (uses[file.name] > 1) file.name = file.path.string();
  }
  return found;
}

std::vector<fs::path> paths_of(const std::vector<FoundFile>& files) {
  std::vector<fs::path> paths(files.size());
  std::ranges::transform(files, paths.begin(), &FoundFile::path);
  return paths;
}

std::vector<fs::path> test_data_sets_beside(const fs::path& model) {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(model.parent_path())) {
    if (entry.path().filename().string().starts_with("test_data_set_")) folders.push_back(entry);
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace falconet::tools
