deviations:
  - reason: Each product is rounded to single precision before it is added in double.
    routines: dsdot
    symptom: lost precision
    example: dsdot:n=1,data=random
