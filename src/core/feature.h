// Features that a build can leave out, and how other code reaches them. See cmake/features.cmake.
#pragma once

#include <string>
#include <string_view>

namespace falconet {

struct Feature {
  std::string_view name;
  std::string_view summary;
};

/// Says that this build lacks the feature, and how to get it.
std::string describe_left_out(const Feature& feature);

/// Throws ErrorCode::unsupported with that description.
[[noreturn]] void fail_as_left_out(const Feature& feature);

/// A function of a feature, or a constant struct of them, as code outside the feature sees it.
///
/// A header declares it `extern const`, and one of the feature's sources defines it `constinit`.
/// Where the feature is left out, the generated table defines it as empty, so all else links.
template <typename T>
class EntryPoint {
 public:
  constexpr explicit EntryPoint(T& target) : target_(&target) {}
  constexpr explicit EntryPoint(const Feature& left_out) : left_out_(&left_out) {}

  /// Null if the feature is left out. For callers that have another way.
  T* find() const { return target_; }

  /// Throws if the feature is left out.
  T& require() const {
    if (target_ == nullptr) fail_as_left_out(*left_out_);
    return *target_;
  }

 private:
  T* target_ = nullptr;
  const Feature* left_out_ = nullptr;
};

}  // namespace falconet
