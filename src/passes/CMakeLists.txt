target_sources(falconet PRIVATE
  fold_affine.cpp
  fold_padding.cpp
  fuse_epilogues.cpp
  fuse_maps.cpp
  hoist_maps.cpp
  lay_out.cpp
  natural_strides.cpp
  passes.cpp
  plan_memory.cpp
  recognize_activations.cpp
  recognize_normalization.cpp
  rewriter.cpp
  run_by_bands.cpp
  simplify_views.cpp
)
