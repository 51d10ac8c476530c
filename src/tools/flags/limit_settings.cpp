#include "tools/flags/limit_settings.h"

#include <algorithm>

#include "core/fail.h"
#include "core/limits.h"
#include "core/platform/process.h"
#include "tools/console/text.h"

namespace falconet::tools {
namespace {

constexpr const char* limits_variable = "FALCONET_LIMITS";

Limit limit_named(std::string_view name) {
  std::vector<std::string> names;
  for (const LimitInfo& info : all_limits) {
    if (info.name == name) return info.limit;
    names.emplace_back(info.name);
  }
  fail(ErrorCode::invalid_argument, "there is no limit {}; choose from {}", quote(name),
       join(names, ", "));
}

Index parse_amount(std::string_view name, std::string_view text) {
  const std::size_t suffix = std::string_view("KMG").find(text.empty() ? ' ' : text.back());
  const bool has_suffix = suffix != std::string_view::npos;
  const Index unit = has_suffix ? Index{1} << (10 * (suffix + 1)) : 1;
  const std::optional count =
      parse_count<Index>(text.substr(0, text.size() - (has_suffix ? 1 : 0)));
  Index amount = 0;
  if (!count || __builtin_mul_overflow(*count, unit, &amount)) {
    fail(ErrorCode::invalid_argument,
         "the limit {} takes a whole number, perhaps with K, M or G after it, not {}", name,
         quote(text));
  }
  return amount;
}

void apply_settings(std::string_view settings) {
  Limits wanted = limits();
  for (const std::string& setting : split(settings, ',')) {
    if (setting.empty()) continue;
    const std::size_t equals = std::min(setting.find('='), setting.size());
    const std::string name = setting.substr(0, equals);
    const Limit limit = limit_named(name);
    wanted.*limit = parse_amount(name, setting.substr(std::min(equals + 1, setting.size())));
  }
  set_limits(wanted);
}

}  // namespace

void inherit_limits() {
  apply_settings(platform::environment(limits_variable));
}

void change_limits(const std::string& settings) {
  apply_settings(settings);
  platform::set_environment(limits_variable,
                            platform::environment(limits_variable) + ',' + settings);
}

}  // namespace falconet::tools
