inputs: {x: [4], y: [4]}
layers:
  - {Dense: 4, name: d, from: x + y, as: logits}
  - {Softmax: , as: probs}
outputs: [logits]
entry_points:
  classify: {outputs: [probs]}
  one:
    layers: [{use: d, from: x}]
