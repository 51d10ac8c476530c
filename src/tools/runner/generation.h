// The two workloads of a language model: reading a prompt, and generating a reply.
#pragma once

#include <string>
#include <vector>

#include "falconet/generator.h"
#include "tools/runner/setup.h"
#include "tools/runner/workload.h"

namespace falconet::tools {

/// The values of --prompt and --generate. Zero where the flag is absent.
struct TokenCounts {
  int prompt = 0;
  int generated = 0;

  bool is_given() const { return prompt > 0; }
  /// What is timed apart: the prompt alone, and then the reply if there is one. Without a prompt,
  /// the one part is a plain run.
  std::vector<TokenCounts> parts() const;
  /// Of a part, such as "model.onnx: generate 64 after 128". A plain run has the model's name.
  std::string title(const std::string& model) const;
  std::vector<std::string> flags() const;
};

/// Times the generated tokens or, if there are none, the prompt until the first token is chosen.
/// Each time starts with no plans, since real texts seldom repeat a length.
class Generation : public Workload {
 public:
  Generation(const Model& model, const Setup& setup, TokenCounts tokens);

  Timing time(RunObserver* observer) override;
  SessionReport report() const override { return generator_.report(); }

 private:
  Generator generator_;
  RunOptions options_;
  std::vector<Token> prompt_;
  int generated_;
};

}  // namespace falconet::tools
