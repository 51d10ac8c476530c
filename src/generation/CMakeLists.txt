target_sources(falconet PRIVATE
  context.cpp
  decoder.cpp
  generator.cpp
  logits_to_keep.cpp
  sampler.cpp
)
