#include "ops/operator.h"

#include <gtest/gtest.h>

namespace falconet {
namespace {

TEST(OperatorTable, FindsEachEntryUnderItsOwnName) {
  for (const Operator& entry : all_operators()) {
    EXPECT_EQ(find_operator(entry.domain, entry.name), &entry) << entry.name << " is listed twice";
  }
}

TEST(OperatorTable, KeepsDomainsApart) {
  EXPECT_NE(find_operator("", "Attention")->lower,
            find_operator("com.microsoft", "Attention")->lower);
  EXPECT_EQ(find_operator("", "BiasGelu"), nullptr);
  EXPECT_EQ(find_operator("com.microsoft", "Conv"), nullptr);
}

}  // namespace
}  // namespace falconet
