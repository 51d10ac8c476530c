// Builds one kernel's text, and collects its bindings and arguments on the way.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/kernels/kernels.h"
#include "core/fail.h"
#include "core/function_ref.h"

namespace falconet::gpu {

/// An integer expression for each axis. An empty one, or a missing one at the end, is zero.
using Coordinates = std::vector<std::string>;

/// The threads in a group, for the kernels that have no better reason to choose.
Index usual_group_threads(const Traits& traits);

class Writer {
 public:
  Writer(const Traits& traits, Index threads);

  const Traits& traits() const { return traits_; }
  Index threads() const { return launch_.source.threads; }

  template <typename... Arguments>
  void line(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    add_line(message(pattern, arguments...));
  }

  void block(const std::string& head, FunctionRef<void()> body);
  /// Counts `name` from zero to `count`, with a copy of the body for each value.
  void unrolled(std::string_view name, Index count, FunctionRef<void()> body);
  /// Counts `name` from `first`, by `step`, while it is below `end`.
  void loop(std::string_view name, std::string_view first, std::string_view end,
            std::string_view step, FunctionRef<void()> body);

  /// Declares a constant, and gives its name.
  std::string let(std::string_view type, std::string_view value);
  /// A new argument with this value.
  std::string size(Index value);
  /// The same for a float.
  std::string number(double value);

  /// The divisors for `unravel`: arguments that turn each division into a multiplication.
  struct Extents {
    struct Divisor {
      std::string value, multiplier, shift;
    };
    std::vector<Divisor> inner;
  };

  Extents extents(const Shape& shape);
  /// The coordinates of a position that counts in row-major order.
  Coordinates unravel(std::string position, const Extents& extents);
  /// Gives each element of `shape` a thread, and ends the threads that are left over.
  Coordinates thread_per_element(const Shape& shape);
  void set_groups(Index groups) { launch_.groups = groups; }

  /// Gives the binding's number.
  std::size_t bind(const BufferRef& memory, Binding binding);
  /// Allows an element to be read through one binding and then written through another.
  void allow_aliasing() { launch_.source.has_aliases = true; }
  void add_local(LocalArray array) { launch_.source.locals.push_back(std::move(array)); }
  void add_function(std::string_view text) { launch_.source.functions += text; }

  Launch finish(std::string label);

 private:
  void add_line(std::string_view text);
  void read_through_images();

  const Traits& traits_;
  Launch launch_;
  std::size_t depth_ = 1;
  int names_ = 0;
};

}  // namespace falconet::gpu
