"""What `import onnxruntime` finds in a spawned process. It replaces itself with Falconet."""

import falconet.ort

falconet.ort.install()
