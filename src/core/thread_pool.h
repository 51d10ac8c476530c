// The process's thread pool, which lends a team of workers to one run at a time.
#pragma once

#include <memory>
#include <vector>

#include "core/platform/fork.h"
#include "core/team.h"

namespace falconet {

/// Sessions that run in turn use the same team; runs that overlap get one each. The workers end
/// when the last session lets go of the pool, so the library can be unloaded right after.
class ThreadPool {
 public:
  /// Borrows a team, and sets the calling thread's affinity to the primary cores, while it lives.
  class Lease {
   public:
    Lease(ThreadPool& pool, const ThreadPlacement& placement);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Team& team() const { return *team_; }

   private:
    ThreadPool& pool_;
    std::unique_ptr<Team> team_;
    platform::ScopedAffinity affinity_;  ///< After the team, whose new workers would inherit it.
  };

  static std::shared_ptr<ThreadPool> shared();

  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// True in the child of a fork, where this pool's threads do not exist. Ask for `shared` anew.
  bool is_inherited() const;

 private:
  std::unique_ptr<Team> take_team(const ThreadPlacement& placement);

  std::int64_t process_;
  platform::ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<Team>> idle_;
  std::size_t team_count_ = 0;
};

}  // namespace falconet
