names: [back, beak, belly, breast, crown, forehead, left_eye, left_leg, left_wing, nape, right_eye, right_leg,
        right_wing, tail, throat]
edges: [[back, nape], [nape, crown], [crown, forehead], [forehead, beak], [forehead, left_eye], [forehead, right_eye],
        [beak, throat], [throat, breast], [breast, belly], [back, left_wing], [back, right_wing],
        [belly, left_leg], [belly, right_leg], [back, tail]]
root: back
category: bird
parts:
  left_leg: [left_leg]
  right_leg: [right_leg]
  left_wing: [left_wing]
  right_wing: [right_wing]
  torso: [beak, forehead, crown, left_eye, right_eye, nape, throat, breast, belly, back, tail]
upper: [beak, forehead, crown, left_eye, right_eye, nape, throat, breast]
