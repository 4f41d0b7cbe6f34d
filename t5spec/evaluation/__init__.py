"""On this data and this machine: how much faster is speculation, and what does leniency cost?"""
