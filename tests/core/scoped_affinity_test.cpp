// Affinity while cores go offline and come back. This program is linked with a stand-in for the
// system, which like Linux keeps the mask that it is given but reports only the part that is
// online.
#include <gtest/gtest.h>

#include "core/platform/topology.h"

namespace falconet::platform {
namespace {

CpuSet online;
CpuSet thread_mask;

}  // namespace

CpuSet affinity() {
  return thread_mask & online;
}

void set_affinity(const CpuSet& cpus) {
  if ((cpus & online).any()) thread_mask = cpus;
}

namespace {

TEST(ScopedAffinity, GivesBackACoreThatWasOffline) {
  thread_mask = 0b1111;
  online = 0b0111;
  {
    const ScopedAffinity on_big_cores(0b1100);
    EXPECT_EQ(affinity(), CpuSet(0b0100));
  }
  online = 0b1111;
  EXPECT_EQ(affinity(), CpuSet(0b1111));
}

TEST(ScopedAffinity, KeepsAThreadOnTheCoresThatItsOwnerChose) {
  thread_mask = 0b0110;
  online = 0b0111;
  {
    const ScopedAffinity on_big_cores(0b1100);
    EXPECT_EQ(affinity(), CpuSet(0b0100));
  }
  online = 0b1111;
  EXPECT_EQ(affinity(), CpuSet(0b0110));
}

}  // namespace
}  // namespace falconet::platform
