#include "tools/runner/input_flags.h"

#include <algorithm>

#include "tools/console/console.h"
#include "tools/runner/find_files.h"

namespace falconet::tools {
namespace {

std::string list_inputs(const Model& model) {
  std::vector<std::string> names;
  for (const ValueInfo& input : model.inputs()) names.push_back(quote(input.name));
  return names.empty() ? "it has no inputs" : "its inputs are " + join(names, ", ");
}

// Splits [NAME=]VALUE. Names and paths may both hold '=', so the model's names decide.
std::pair<std::string, std::string_view> match_name(const Model& model, std::string_view flag,
                                                    std::string_view text) {
  const ValueInfo* named = nullptr;
  for (const ValueInfo& input : model.inputs()) {
    const bool is_longer = named == nullptr || input.name.size() > named->name.size();
    if (is_longer && text.starts_with(input.name + "=")) named = &input;
  }
  if (named != nullptr) return {named->name, text.substr(named->name.size() + 1)};

  std::error_code unreadable;
  const std::size_t equals = text.find('=');
  if (equals != std::string_view::npos && !std::filesystem::exists(text, unreadable)) {
    fail(ErrorCode::invalid_argument, "{} has no input {}; {}", model.name(),
         quote(text.substr(0, equals)), list_inputs(model));
  }
  if (model.inputs().size() != 1) {
    fail(ErrorCode::invalid_argument, "say which input of {} is meant, as in {} NAME={}; {}",
         model.name(), flag, text, list_inputs(model));
  }
  return {model.inputs().front().name, text};
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string& part : split(text, 'x')) {
    const auto extent = parse_count<std::int64_t>(part);
    if (!extent) {
      fail(ErrorCode::invalid_argument, "--shape takes sizes such as 1x3x224x224, not {}",
           quote(text));
    }
    shape.push_back(*extent);
  }
  return shape;
}

template <typename T, typename Parse>
std::map<std::string, T> match(const Model& model, std::string_view flag,
                               const std::vector<std::string>& values, const Parse& parse) {
  std::map<std::string, T> for_this_model;
  std::map<std::string, T> for_any_model;
  for (const std::string& value : values) {
    const PerModelValue parsed(value);
    if (!parsed.is_for(model.name())) continue;
    const auto [name, text] = match_name(model, flag, parsed.rest);
    auto& matched = parsed.model.empty() ? for_any_model : for_this_model;
    if (!matched.emplace(name, parse(text)).second) {
      fail(ErrorCode::invalid_argument, "{} is given twice for input {}", flag, quote(name));
    }
  }
  for_this_model.merge(for_any_model);
  return for_this_model;
}

}  // namespace

PerModelValue::PerModelValue(std::string_view value) : rest(value) {
  for (const std::string_view extension : model_extensions) {
    const std::size_t found = value.substr(0, value.find('=')).find(std::string(extension) + ':');
    if (found == std::string_view::npos) continue;
    model = value.substr(0, found + extension.size());
    rest = value.substr(model.size() + 1);
  }
}

bool PerModelValue::is_for(const std::filesystem::path& path) const {
  return model.empty() || ("/" + path.string()).ends_with("/" + std::string(model));
}

std::map<std::string, std::filesystem::path> match_paths(const Model& model, std::string_view flag,
                                                         const std::vector<std::string>& values) {
  return match<std::filesystem::path>(model, flag, values, std::identity());
}

InputFlags match_input_flags(const Model& model, const InputOptions& options) {
  return {match_paths(model, "--input", options.files),
          match<Shape>(model, "--shape", options.shapes, parse_shape)};
}

void check_model_prefixes(const InputOptions& options,
                          const std::vector<std::filesystem::path>& models) {
  for (const auto* values : {&options.files, &options.shapes}) {
    for (const std::string& value : *values) {
      const PerModelValue parsed(value);
      if (std::ranges::none_of(models, [&](const auto& path) { return parsed.is_for(path); })) {
        fail(ErrorCode::invalid_argument, "{} is meant for {}, which is not among the models",
             quote(value), parsed.model);
      }
    }
  }
}

}  // namespace falconet::tools
