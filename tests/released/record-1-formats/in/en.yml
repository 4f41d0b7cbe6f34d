en:
  a: Good night.
  l:
    - Thank you.
    - 'See you.'
  f: [Red one, Blue one]
  p:
    one: One file
    other: '%{count} files'
