#include "tools/quantization/samples.h"

#include <algorithm>
#include <array>

#include "core/tensor_access.h"
#include "tools/runner/input_flags.h"

namespace falconet::tools {
namespace {

namespace fs = std::filesystem;

bool is_sample_file(const fs::path& path) {
  constexpr std::array extensions{".jpg", ".jpeg", ".png", ".bmp", ".npy", ".pb"};
  const std::string extension = lower_case(path.extension().string());
  return std::ranges::find(extensions, extension) != extensions.end();
}

bool fits(const ValueInfo& input, const Shape& shape) {
  return !input.shape || std::ranges::equal(*input.shape, shape, [](auto& axis, Index extent) {
    return axis.size.value_or(extent) == extent;
  });
}

// NumPy's arithmetic leaves float64 where nobody meant it.
Tensor with_type_of(const ValueInfo& input, const Tensor& tensor) {
  if (tensor.dtype() != DType::f64 || input.dtype != DType::f32) return tensor;
  Tensor narrow = Tensor::uninitialized(DType::f32, tensor.shape());
  std::ranges::copy(tensor.map<const double>(), narrow.map<float>().begin());
  return narrow;
}

// A file holds one value of the input, with or without the batch axis, or several one after
// another.
std::vector<Tensor> values_for(const ValueInfo& input, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (fits(input, shape)) return {tensor};
  Shape with_batch = shape;
  with_batch.insert(0, 1);
  std::vector<Shape> candidates{with_batch};
  if (!shape.empty() && !input.shape->empty()) {
    candidates.push_back(with(shape, 0, input.shape->front().size.value_or(1)));
    candidates.push_back(without(shape, 0));
  }
  const auto found = std::ranges::find_if(candidates, [&](const Shape& candidate) {
    const Index count = element_count(candidate);
    return fits(input, candidate) && count > 0 && tensor.element_count() % count == 0;
  });
  if (found == candidates.end() || tensor.element_count() == 0) {
    fail(ErrorCode::invalid_argument, "input {} takes {}, but the file holds {}", quote(input.name),
         shape_to_string(input), shape);
  }
  std::vector<Tensor> values;
  const auto owner = std::make_shared<const Tensor>(tensor);
  for (Index first = 0; first < tensor.element_count(); first += element_count(*found)) {
    const void* data = TensorAccess::view(tensor).address(first);
    values.push_back(Tensor::wrap(data, tensor.dtype(), *found, {}, owner));
  }
  return values;
}

}  // namespace

Samples::Samples(Model model, const Names& sources, InputOptions options, Console& console)
    : model_(std::move(model)), options_(std::move(options)), console_(console) {
  for (const auto& [name, source] : match_paths(model_, "--data", sources)) {
    files_[name] = list_files(source);
  }
  const std::map fixed = match_input_flags(model_, options_).files;
  for (const ValueInfo& input : model_.inputs()) {
    const bool has_data = files_.contains(input.name);
    if (has_data != fixed.contains(input.name) || (input.is_optional && !has_data)) continue;
    fail(ErrorCode::invalid_argument,
         "input {} needs either samples (--data NAME=DIR) or one value (--input NAME=FILE)",
         quote(input.name));
  }
  if (files_.empty()) fail(ErrorCode::invalid_argument, "no input has --data");
  check_pairs();
}

Samples::Paths Samples::list_files(const fs::path& source) const {
  if (!fs::exists(source)) fail(ErrorCode::io, "there is no folder {}", source.string());
  if (!fs::is_directory(source)) return {source};
  Paths paths;
  std::size_t others = 0;
  for (auto entry = fs::recursive_directory_iterator(source); entry != end(entry); ++entry) {
    const bool is_hidden = entry->path().filename().string().starts_with('.');
    if (is_hidden) entry.disable_recursion_pending();
    if (is_hidden || entry->is_directory()) continue;
    if (is_sample_file(entry->path())) {
      paths.push_back(entry->path());
    } else {
      ++others;
    }
  }
  if (paths.empty()) {
    fail(ErrorCode::invalid_argument,
         "there is no .jpg, .png, .bmp, .npy or .pb file in or below {}", source.string());
  }
  if (others > 0) {
    console_.note(message("{}: left out {} file{} of other kinds than .jpg, .png, .bmp, .npy, .pb",
                          source.string(), others, others == 1 ? "" : "s"));
  }
  std::ranges::sort(paths);
  return paths;
}

void Samples::check_pairs() const {
  const auto& [first_input, first] = *files_.begin();
  for (const auto& [input, paths] : files_) {
    if (paths.size() == 1 && first.size() == 1) continue;
    const auto [ours, theirs] =
        std::ranges::mismatch(first, paths, {}, &fs::path::stem, &fs::path::stem);
    if (ours == first.end() && theirs == paths.end()) continue;
    fail(ErrorCode::invalid_argument,
         "the files for {} and {} must have the same names, but they differ at {}",
         quote(first_input), quote(input), (ours != first.end() ? *ours : *theirs).string());
  }
}

std::vector<Sample> Samples::read(std::size_t file) const {
  InputOptions options = options_;
  for (const auto& [name, paths] : files_) {
    options.files.push_back(message("{}={}", name, paths[file].string()));
  }
  const Feeds feeds = make_feeds(model_, options);
  if (!std::exchange(has_shown_notes_, true)) {
    for (const std::string& note : feeds.notes) console_.note(note);
  }

  std::vector<Sample> samples;
  Sample shared;
  for (const auto& [name, tensor] : feeds.tensors) {
    if (!files_.contains(name)) {
      shared.push_back({name, tensor});
      continue;
    }
    const ValueInfo& input = *std::ranges::find(model_.inputs(), name, &ValueInfo::name);
    const std::vector values = values_for(input, with_type_of(input, tensor));
    if (!samples.empty() && samples.size() != values.size()) {
      fail(ErrorCode::invalid_argument, "the inputs' files hold {} and {} samples", samples.size(),
           values.size());
    }
    samples.resize(values.size());
    for (std::size_t row = 0; row < values.size(); ++row) {
      samples[row].push_back({name, values[row]});
    }
  }
  for (Sample& sample : samples) sample.insert(sample.end(), shared.begin(), shared.end());
  return samples;
}

std::size_t Samples::for_each(std::size_t limit, std::string_view activity,
                              FunctionRef<void(const Sample&)> visit) const {
  const Paths& paths = files_.begin()->second;
  const std::size_t files = std::min(limit, paths.size());
  std::size_t visited = 0;
  for (std::size_t turn = 0; turn < files; ++turn) {
    const std::size_t file = turn * paths.size() / files;
    console_.progress(message("{}: file {} of {}", activity, turn + 1, files));
    try {
      const std::vector samples = read(file);
      const std::size_t rows = std::min(limit / files, samples.size());
      for (std::size_t row = 0; row < rows; ++row) visit(samples[row * samples.size() / rows]);
      visited += rows;
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(paths[file].string())) throw;
      throw Error(error.code(), message("{}: {}", paths[file].string(), error.what()),
                  error.node());
    }
  }
  return visited;
}

}  // namespace falconet::tools
