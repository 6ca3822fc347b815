styles: [subclass]
params: {depth: 2}
inputs: {x: [3, 4]}
layers:
  - {repeat: =depth, do: [{Dense: 4}]}
  - {Dense: 4, name: head}
compile: {optimizer: adam, loss: mse}
