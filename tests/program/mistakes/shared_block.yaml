inputs: {title: [20, 4], body: [50, 4]}
blocks:
  Encoder: {layers: [{Dense: 8}, Flatten, Dense: 2]}
  Moody: {inputs: [training], layers: [ReLU]}
layers:
  - {Encoder: , name: encoder, from: title, as: a}
  - {use: encoder, from: title, as: b}
  - {use: encoder, from: body}
  - {Moody: , from: a + b + _}
