#include "core/element.h"

#include <gtest/gtest.h>

namespace falconet {
namespace {

TEST(Float16, EveryValueSurvivesARoundTripAndTiesGoToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const double value = to_float(Float16{bits});
    const double next = to_float(Float16{static_cast<std::uint16_t>(bits + 1)});
    ASSERT_EQ(to_float16(value).bits, bits);
    ASSERT_EQ(to_float16(-value).bits, bits + 0x8000);
    ASSERT_EQ(to_float16((value + next) / 2).bits, bits + bits % 2);
  }
}

TEST(Float16, KnowsItsEnds) {
  EXPECT_EQ(to_float(Float16{1}), 0x1p-24F);
  EXPECT_EQ(to_float(to_float16(65519)), 65504);
  EXPECT_TRUE(std::isinf(to_float(to_float16(65520))));
  EXPECT_TRUE(std::isinf(to_float(to_float16(1e300))));
  EXPECT_TRUE(std::isnan(to_float(to_float16(std::nan("")))));
}

TEST(BFloat16, RoundsToNearestEven) {
  EXPECT_EQ(to_float(to_bfloat16(257)), 256);
  EXPECT_EQ(to_float(to_bfloat16(259)), 260);
  EXPECT_EQ(to_float(to_bfloat16(0x1p-130)), 0x1p-130F);
}

TEST(Cast, TruncatesTowardZeroAndIsDefinedEverywhere) {
  EXPECT_EQ(cast_element<std::int32_t>(-2.9F), -2);
  EXPECT_EQ(cast_element<std::int8_t>(std::int32_t{200}), -56);
  EXPECT_EQ(cast_element<std::int32_t>(std::nan("")), 0);
  EXPECT_EQ(cast_element<std::int64_t>(1e30), std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(cast_element<std::uint64_t>(0x1p63), std::uint64_t{1} << 63U);
}

}  // namespace
}  // namespace falconet
