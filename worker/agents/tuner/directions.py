"""Names the ways in which a group of tuners can search. Each group gets one as its direction."""

MODEL_THE_SPACE = "Model the whole space from every result on the board, and try where it looks best."
SMALL_STEPS = "Take small steps from the group's best point."
ONE_KNOB = "Change one knob of the group's best point at a time."
COMBINE = "Combine the best points on the board."
LEAP = "Leap far from the group's best point."

FOR_TUNERS = (MODEL_THE_SPACE, SMALL_STEPS, COMBINE, ONE_KNOB, LEAP)
