params: {rounds: 2}
inputs: {x: [5, 3]}
blocks:
  Part:
    layers:
      - op: _ / _.shape[1]
      - Dense: 3
layers:
  - {Part: , name: part}
  - ZeroPadding1D: 1
  - {use: part, as: source}
  - if: _.shape[-1] > 2
    then:
      - {Dense: 2, as: side}
      - {op: source}
      - repeat: =rounds
        do: [{Concatenate: , from: [_, side]}]
