---
dependencies:
  python: requirements.txt
  system: meta/ee-bindep.txt
