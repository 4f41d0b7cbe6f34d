-b = Shop
a = Good night.
b = Thank you.
    .title = See you.
c =
    .title = Long one
