time t in [0, 6]
field h(t) complex
h' = 1j*h
h(0) = 1
