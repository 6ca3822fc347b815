styles: [functional, subclass, sequential]
inputs: {x: [5]}
blocks:
  Noisy:
    layers: [{Dense: 5}, {Dropout: 0.4}, BatchNormalization]
layers:
  - {BatchNormalization: , from: {inputs: _, training: true}}
  - {Dropout: 0.3, from: {inputs: _, training: true}}
  - Noisy
  - {BatchNormalization: , from: {inputs: _, training: false}}
  - Dropout: 0.3
