inputs:
  sequence: [3, 4]

blocks:
  VectorQuantizer:
    weights: {embeddings: {shape: [4, 5], initializer: random_uniform}}
    layers:
      - op: ops.sum(embeddings ** 2, axis=0) - 2 * ops.reshape(_, [-1, 4]) @ embeddings
      - op: ops.reshape(ops.one_hot(ops.argmin(_, axis=1), 5) @ ops.transpose(embeddings), ops.shape(inputs))
      - loss: 0.25 * ops.mean((ops.stop_gradient(_) - inputs) ** 2)
      - op: inputs + ops.stop_gradient(_ - inputs)

layers:
  - VectorQuantizer
  - Dense: 2
    name: head
