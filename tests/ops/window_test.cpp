#include "ops/window.h"

#include <gtest/gtest.h>

namespace falconet {
namespace {

using List = std::vector<Index>;

SlidingWindow window_of(std::vector<Attribute> attributes, const Shape& input,
                        const Shape& kernel) {
  GraphNode node;
  node.attributes = std::move(attributes);
  NodeResults results;
  return read_window(Node(node, {}, results), input, kernel);
}

TEST(Window, SamePaddingPutsTheOddOneWhereItsNameSays) {
  const auto padding = [](std::string mode) {
    const WindowAxis axis =
        window_of({{"auto_pad", std::move(mode)}, {"dilations", List{3}}}, {5}, {2}).axes[0];
    return List{axis.pad_before, axis.pad_after};
  };
  EXPECT_EQ(padding("SAME_UPPER"), (List{1, 2}));
  EXPECT_EQ(padding("SAME_LOWER"), (List{2, 1}));
}

TEST(Window, RoundingUpAddsNoWindowThatStartsPastTheInput) {
  const std::vector<Attribute> attributes = {{"ceil_mode", Index{1}}, {"strides", List{3, 3}}};
  EXPECT_EQ(window_of(attributes, {6, 7}, {2, 2}).output_size, (Shape{2, 3}));
}

TEST(Window, SettingsThatWouldOverflowAreRefused) {
  constexpr Index huge = Index{1} << 62;
  EXPECT_THROW(window_of({{"dilations", List{huge}}}, {5}, {5}), Error);
  EXPECT_THROW(window_of({{"pads", List{huge, huge}}}, {5}, {5}), Error);
}

}  // namespace
}  // namespace falconet
