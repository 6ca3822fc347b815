inputs: {x: [4]}
layers:
  - {Dense: 4, append: all}
  - {op: all, append: all}
  - {Add: , from: all}
