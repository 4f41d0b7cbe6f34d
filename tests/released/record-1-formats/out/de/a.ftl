-b = Shop
a = GOOD NIGHT.
b = Danke.
    .title = SEE YOU.
c =
    .title = LONG ONE
