#include "core/geometry.h"

#include <gtest/gtest.h>

#include "falconet/error.h"

namespace falconet {
namespace {

TEST(Shape, RefusesCountsThatOverflowAndRanksPastTheLimit) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({3, 0, 5}), 0);
  EXPECT_THROW(element_count({Index{1} << 40, Index{1} << 40}), Error);
  EXPECT_THROW(element_count({0, Index{1} << 40, Index{1} << 40}), Error);
  EXPECT_THROW(element_count({2, -1}), Error);
  EXPECT_THROW(Shape::filled(max_rank, 1).push_back(1), Error);
}

TEST(Geometry, ReshapeMergesAxesThatNest) {
  const Shape image = {1, 6, 4, 5};
  const Strides channels_last = strides_in_order(image, {0, 2, 3, 1});
  const Strides pixels = reshaped_strides(image, channels_last, {6, 20}).value_or(Strides{});
  EXPECT_EQ(pixels, (Strides{1, 6}));
  EXPECT_FALSE(reshaped_strides(image, channels_last, {24, 5}));
}

TEST(Geometry, ShuffledChannelsStayInnermostInTheirCopy) {
  const Strides copy = strides_for_reshaped_copy({3, 2, 4, 5}, {1, 3, 30, 6}, {6, 4, 5});
  EXPECT_EQ(copy, (Strides{1, 30, 6}));
}

TEST(Geometry, LoopsMergeOnlyWhereEveryOperandAllows) {
  std::array<Strides, 2> strides = {Strides{1, 30, 6}, Strides{1, 0, 0}};
  EXPECT_EQ(merge_axes({6, 4, 5}, strides), (Shape{20, 6}));
  EXPECT_EQ(strides[0], (Strides{6, 1}));
  EXPECT_EQ(strides[1], (Strides{0, 1}));
}

TEST(Arithmetic, EvenPartsCoverTheWholeAndDifferByOneAtMost) {
  Index next = 0;
  for (Index part = 0; part < 9; ++part) {
    const Range range = even_part(49, 9, part);
    EXPECT_EQ(range.begin, next);
    EXPECT_EQ(range.size(), part < 4 ? 6 : 5);
    next = range.end;
  }
}

}  // namespace
}  // namespace falconet
