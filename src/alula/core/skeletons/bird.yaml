# The union of CUB-200-2011's 15 parts and Aves' 18 keypoints.
names: [bill_tip, beak, bill_base, forehead, crown, left_eye, right_eye, nape, throat, breast, belly, back,
        left_wing, right_wing, left_wingtip, right_wingtip, left_leg, right_leg, left_shin, right_shin,
        left_foot, right_foot, tail_base, tail, tail_tip]
edges: [[back, nape], [nape, crown], [crown, forehead], [forehead, bill_base], [bill_base, beak], [beak, bill_tip],
        [forehead, left_eye], [forehead, right_eye], [bill_base, throat], [throat, breast], [breast, belly],
        [back, left_wing], [back, right_wing], [left_wing, left_wingtip], [right_wing, right_wingtip],
        [belly, left_shin], [belly, right_shin], [left_shin, left_leg], [right_shin, right_leg],
        [left_leg, left_foot], [right_leg, right_foot], [back, tail_base], [tail_base, tail], [tail, tail_tip]]
root: back
category: bird
parts:
  left_leg: [left_shin, left_leg, left_foot]
  right_leg: [right_shin, right_leg, right_foot]
  left_wing: [left_wing, left_wingtip]
  right_wing: [right_wing, right_wingtip]
  torso: [bill_tip, beak, bill_base, forehead, crown, left_eye, right_eye, nape, throat, breast, belly, back,
          tail_base, tail, tail_tip]
upper: [bill_tip, beak, bill_base, forehead, crown, left_eye, right_eye, nape, throat, breast]
