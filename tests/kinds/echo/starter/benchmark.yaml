kind: echo
words: [ant, bee, cat, dog]
