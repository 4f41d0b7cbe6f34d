de:
  a: GOOD NIGHT.
  l:
    - Danke.
    - "SEE YOU."
  f: [RED ONE, BLUE ONE]
  p:
    one: ONE FILE
    other: "%{count} FILES"
