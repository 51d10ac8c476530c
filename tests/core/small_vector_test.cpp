#include "core/small_vector.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

namespace falconet {
namespace {

using Strings = SmallVector<std::string, 2>;

std::vector<std::string> items_of(const Strings& strings) {
  return {strings.begin(), strings.end()};
}

TEST(SmallVector, CopiesAndMovesAtSizesOnBothSidesOfItsInlineCapacity) {
  Strings original;
  std::vector<std::string> expected;
  for (char letter = 'a'; letter < 'g'; ++letter) {
    for (const std::size_t overwritten : {0, 1, 5}) {
      Strings copy(overwritten, "old");
      copy = original;
      Strings moved(overwritten, "old");
      moved = Strings(std::move(copy));
      EXPECT_EQ(items_of(moved), expected);
      EXPECT_TRUE(moved == original);
    }
    original.push_back(expected.emplace_back(40, letter));
  }
}

TEST(SmallVector, GrowsByACopyOfItsOwnItem) {
  const std::string text(40, 'x');
  Strings strings{text};
  while (strings.size() < 9) strings.push_back(strings.front());
  EXPECT_EQ(items_of(strings), std::vector(9, text));
}

TEST(SmallVector, DestroysEachItemOnce) {
  const auto shared = std::make_shared<int>();
  {
    SmallVector<std::shared_ptr<int>, 2> owners(5, shared);
    EXPECT_EQ(shared.use_count(), 6);
    owners.resize(1);
    EXPECT_EQ(shared.use_count(), 2);
  }
  EXPECT_EQ(shared.use_count(), 1);
}

}  // namespace
}  // namespace falconet
