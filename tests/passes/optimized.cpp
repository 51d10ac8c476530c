#include "passes/optimized.h"

#include <gmock/gmock.h>

#include <set>

#include "backends/cpu/backend.h"

namespace falconet::testing {

Outcome optimized(const Design& design) {
  const Outcome expected = execute_on_reference(design);
  Target target(cpu::make_backend(""));
  std::set<std::string_view> names;
  target.is_enabled = [&](std::string_view name) {
    names.insert(name);
    return true;
  };
  Outcome full = execute(design, target);
  EXPECT_TRUE(agrees(full, expected, 1e-4));
  EXPECT_THAT(names, ::testing::IsSupersetOf({"fold_affine", "fuse_maps"}));
  for (const std::string_view name : names) {
    target.is_enabled = [&](std::string_view other) { return other != name; };
    EXPECT_TRUE(agrees(execute(design, target), expected, 1e-4)) << "without " << name;
    target.is_enabled = [&](std::string_view other) { return other == name; };
    EXPECT_TRUE(agrees(execute(design, target), expected, 1e-4)) << "with only " << name;
  }
  target.is_enabled = [](std::string_view /*name*/) { return true; };
  target.share_memory = false;
  EXPECT_TRUE(agrees(execute(design, target), expected, 1e-4)) << "without sharing memory";
  return full;
}

}  // namespace falconet::testing
