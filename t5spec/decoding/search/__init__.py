"""How a request picks its next tokens after the shared pass: greedily, by sampling or by beams."""
