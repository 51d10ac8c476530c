// A stage, which is consecutive nodes of a graph compiled for certain shapes, and the plan cache.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "backends/backend.h"
#include "runtime/slot.h"

namespace falconet {

/// One tensor of a slot.
struct DatumId {
  NameId name = 0;
  std::size_t position = 0;
};

/// Immovable, because the executable refers to the program.
struct Stage {
  /// The types, shapes and constants that a slot held when the stage was planned, and must again.
  struct Guard {
    struct Element {
      TensorType type;
      ConstantPtr constant;
      std::optional<DType> unrounded;
    };

    NameId name;
    Item::Kind kind;
    std::vector<Element> elements;
  };

  /// An input whose elements the lowering read.
  struct ReadValue {
    std::size_t input;
    std::vector<std::byte> bytes;
  };

  /// A tensor that the stage leaves for later ones: a constant, one of its own inputs forwarded,
  /// or the next output of its program.
  struct ResultTensor {
    ConstantPtr constant{};
    std::optional<DatumId> forwarded{};
    std::optional<DType> unrounded{};
  };

  struct Result {
    NameId name;
    Item::Kind kind;
    std::vector<ResultTensor> tensors{};
    /// If set, the program's next output is the real extent of the tensor along this axis.
    std::optional<Index> trim_axis{};
  };

  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() = default;

  /// Whether these values pass the guards, and equal those that lowering read.
  bool fits(const Frame& frame) const;

  std::size_t end = 0;                ///< The first node that it leaves undone.
  bool ends_at_control_flow = false;  ///< Whether that node is one that the runtime runs itself.
  std::vector<Guard> guards;
  std::vector<ReadValue> read_values;
  std::vector<DatumId> inputs;  ///< For each input of the program.
  std::vector<Result> results;
  Program program;
  std::unique_ptr<Executable> executable;
};

/// The stages that start at one node, the most recently used first.
class StageCache {
 public:
  const Stage* find(const Frame& frame);
  const Stage& add(std::unique_ptr<Stage> stage);
  /// Null before the first is added.
  const Stage* latest() const { return stages_.empty() ? nullptr : stages_.front().get(); }
  /// Keeps only the latest, and through it the packed weights.
  void trim();

 private:
  std::list<std::unique_ptr<Stage>> stages_;
  std::size_t misses_in_a_row_ = 0;
};

}  // namespace falconet
