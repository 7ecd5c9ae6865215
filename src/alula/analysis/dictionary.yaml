# column: [unit, meaning], and then 2D or 3D if only such an analysis has it. The order is that of the file.
shared:
  - &source [text, "The photo or video"]
  - &frame [number, "Counted from 0"]
  - &time [s, "The frame's time"]
  - &track [number, "The animal's number within its source"]
  - &track_name [text, "The name that a person or the imported file gave the track"]
  - &zone [text, "The zone's name"]
  - &speed_unit [text, "The unit of `speed`, such as cm/s. Real lengths in the row are in the same unit of length"]
  - &animal_seconds [s, "Time in view, summed over the tracks. Gaps of up to `max_gap_s` count"]
  - &flapping_seconds [s, "Time spent flapping"]
  - &gliding_seconds [s, "Time spent gliding"]
  - &moving_seconds [s, "Time spent moving, other than flapping or gliding"]
  - &resting_seconds [s, "Time spent in one place, with the wings folded"]
  - &unclassified_seconds [s, "The rest of `animal_seconds`, which could not be given to one of those four"]
  - &head_up_seconds [s, "Time with the head up, when not in flight"]
  - &head_down_seconds [s, "Time with the head down, when not in flight"]
  - &head_turns [count, "Head turns"]
  - &head_turns_per_minute [1/min, "Head turns for each minute in which they could be seen"]
  - &bouts [count, "Bouts of flapping"]
  - &wingbeat_hz [Hz, "The mean of the bouts' frequencies, weighted by their duration"]
  - &distance_px [px, "Distance travelled, without the camera's motion and the keypoints' jitter", 2D]
  - &distance_body_lengths [body lengths, "Distance travelled, by the tracks that have a body length"]
  - &distance [real length, "Distance travelled, by the tracks that have a scale"]
  - &travel_speed_px [px/s, "`distance_px` over the time for which the path was followed", 2D]
  - &travel_speed_body_lengths [body lengths/s, "Distance in body lengths over the time for which the path was followed"]
  - &travel_speed [real length/s, "`distance` over the time for which the path was followed"]
  - &jumps [count, "Sudden leaps of over two body lengths, which distance leaves out. Most are swapped identities"]
  - &speed_coverage [share, "Of `animal_seconds`, with a speed. Distance, moving and resting rest on it"]
  - &flapping_coverage [share, "Of `animal_seconds`, in which flapping could be told from its absence"]
  - &gliding_coverage [share, "Of `animal_seconds`, in which gliding could be judged"]
  - &head_height_coverage [share, "Of `animal_seconds`, in which the head could be judged up or down"]
  - &head_turn_coverage [share, "Of `animal_seconds`, in which the head's direction was steady enough to show turns"]
  - &visits [count, "Visits"]
  - &entries [count, "Visits that began during the footage"]
  - &exits [count, "Visits that ended during the footage"]
  - &latency [s, "From the first frame watched to the first visit. Empty without a visit"]
  - &zone_coverage [share, "Of the time in view, in which the position in the first frame's pixels was known"]
  - &score [share, "How sure the detector or model is of the whole animal"]

analysis:
  summary:
    rows: A row for each photo or video, also one without animals. One that could not be read has only its `note`.
    columns:
      source: *source
      kind: [text, "`photo` or `video`"]
      date: [text, "When it was taken, if the file says, in ISO 8601"]
      frames: [count, "Frames watched"]
      frames_with_animal: [count, "Frames with at least one animal"]
      watched_seconds: [s, "From the first frame watched to the end of the last"]
      seconds_with_animal: [s, "Time with at least one animal in view. Gaps of up to `max_gap_s` count"]
      most_animals: [count, "The most animals in one frame"]
      tracks: [count, "Tracks in a video. An animal that returns after a long absence counts again"]
      visits: [count, "Visits to all zones. Empty without zones"]
      visit_seconds: [s, "Their summed duration"]
      distance_px: *distance_px
      distance_body_lengths: *distance_body_lengths
      distance: *distance
      travel_speed_px: *travel_speed_px
      travel_speed_body_lengths: *travel_speed_body_lengths
      travel_speed: *travel_speed
      jumps: *jumps
      nearest_neighbour_px: [px, "The mean distance from an animal's mean keypoint to the nearest other's, over the frames with several", 2D]
      nearest_neighbour_body_lengths: [body lengths, "That distance over the animals' mean length"]
      nearest_neighbour: [real length, "That distance in real units"]
      unit: [text, "The unit of real lengths, such as cm"]
      animal_seconds: *animal_seconds
      flapping_seconds: *flapping_seconds
      gliding_seconds: *gliding_seconds
      moving_seconds: *moving_seconds
      resting_seconds: *resting_seconds
      unclassified_seconds: *unclassified_seconds
      head_up_seconds: *head_up_seconds
      head_down_seconds: *head_down_seconds
      head_turns: *head_turns
      head_turns_per_minute: *head_turns_per_minute
      bouts: *bouts
      wingbeat_hz: *wingbeat_hz
      keypoint_coverage: [share, "Of the animals' keypoints, those that were seen"]
      body_length_coverage: [share, "Of `animal_seconds`, in tracks that have a body length"]
      speed_coverage: *speed_coverage
      zone_coverage: [share, "The lowest `coverage` among the source's zones"]
      flapping_coverage: *flapping_coverage
      gliding_coverage: *gliding_coverage
      head_height_coverage: *head_height_coverage
      head_turn_coverage: *head_turn_coverage
      corrected_share: [share, "Of the poses, those that a person changed, added, deleted or gave to another track in Alula"]
      person_keypoint_share: [share, "Of the seen keypoints, those that a person placed, in Alula or in the imported file"]
      camera: [text, "`fixed`, `moving`, `partly unknown` or `unknown`, as measured; or `stated fixed` or `assumed fixed`", 2D]
      note: [text, "Why the file was skipped or cut short, or why cells are empty"]

  events:
    rows: A row for each event, in order of source and start. [Events](events.md) defines them.
    columns:
      source: *source
      track: [number, "The animal's number. For a visit, the track in which it began"]
      kind: [text, "`visit`, `flapping`, `gliding`, `moving`, `resting`, `head_up`, `head_down` or `head_turn`"]
      name: [text, "A visit's zone"]
      start: [s, "When it began"]
      end: [s, "When it ended"]
      duration: [s, "`end` less `start`"]
      track_name: *track_name
      entry: [text, "How a visit began: the animal `crossed` the border, or `appeared` inside. Empty if it may have been there from the start"]
      exit: [text, "How a visit ended: the animal `crossed` the border, or `vanished` inside. Empty if it may have stayed to the end"]
      size_deg: [degrees, "A head turn's angle"]
      direction: [text, "A head turn's: the animal's `left`, `right`, `up` or `down`; in the image, `clockwise` or `anticlockwise`"]
      interval: [s, "From the start of the previous head turn to this one's. Empty if the head could not be followed in between"]
      measured_in: [text, "What a head turn's angle is from: the `image`, the `lifted 3d` estimate, or the `world`"]
      frequency_hz: [Hz, "A bout of flapping's wingbeat"]
      coverage: [share, "Of a visit or a bout of flapping, in which the animal or a wing was seen"]
      note: [text, "Why a wingbeat is empty or in doubt"]

  zones:
    rows: A row for each zone of each video, with all animals together.
    columns:
      source: *source
      zone: *zone
      keypoint: [text, "The keypoint that had to be inside. Empty for the body's centre"]
      visits: *visits
      entries: *entries
      exits: *exits
      latency: *latency
      seconds: [s, "Time in the zone, summed over the animals"]
      occupied_seconds: [s, "Time with at least one animal in the zone"]
      coverage: *zone_coverage

  track_zones:
    rows: A row for each zone and track. A track that continues a lost one counts under that one's number.
    columns:
      source: *source
      track: *track
      track_name: *track_name
      zone: *zone
      visits: *visits
      entries: *entries
      exits: *exits
      latency: *latency
      seconds: [s, "Time in the zone"]
      coverage: *zone_coverage

  tracks:
    rows: A row for each track.
    columns:
      source: *source
      track: *track
      start: [s, "The time of its first frame"]
      end: [s, "The time of its last frame"]
      frames: [count, "Frames with a pose"]
      body_length_px: [px, "The body's length, in the first frame's pixels. Empty if the whole body was not seen", 2D]
      body_length: [real length, "The body's median length", 3D]
      body_from: [text, "The keypoint at one end of that length"]
      body_to: [text, "The keypoint at its other end"]
      pixel_size: [real length/px, "From a ruler, `--pixel-size`, or `--length` over `body_length_px`", 2D]
      speed_px: [px/s, "The mean of the frames' speeds. Jitter keeps it above 0 at rest, unlike `travel_speed_px`", 2D]
      speed_body_lengths: [body lengths/s, "The mean of the frames' speeds"]
      speed: [real length/s, "The mean of the frames' speeds"]
      unit: *speed_unit
      bouts: *bouts
      flapping_seconds: *flapping_seconds
      wingbeat_hz: *wingbeat_hz
      track_name: *track_name
      continues: [number, "The first track of the lost animal that this one is taken to be, for visits"]
      image_speed_px: [px/s, "The mean speed across the picture, with the camera's motion left in", 2D]
      distance_px: *distance_px
      distance_body_lengths: *distance_body_lengths
      distance: *distance
      travel_speed_px: *travel_speed_px
      travel_speed_body_lengths: *travel_speed_body_lengths
      travel_speed: *travel_speed
      jumps: *jumps
      animal_seconds: [s, "Time in view. Gaps of up to `max_gap_s` count"]
      gliding_seconds: *gliding_seconds
      moving_seconds: *moving_seconds
      resting_seconds: *resting_seconds
      unclassified_seconds: [s, "Time in view that could not be given to flapping, gliding, moving or resting"]
      head_up_seconds: *head_up_seconds
      head_down_seconds: *head_down_seconds
      head_turns: *head_turns
      head_turns_per_minute: *head_turns_per_minute
      body_length_coverage: [share, "Of the frames, those that showed both ends of the body"]
      speed_coverage: *speed_coverage
      flapping_coverage: *flapping_coverage
      gliding_coverage: *gliding_coverage
      head_height_coverage: *head_height_coverage
      head_turn_coverage: *head_turn_coverage
      note: [text, "Why speed is empty, where the camera is the cause"]

  wingbeats:
    rows: A row for each bout of flapping.
    columns:
      source: *source
      track: *track
      bout: [number, "Counted from 0 within the track"]
      start: [s, "When it began"]
      end: [s, "When it ended"]
      frequency_hz: [Hz, "The mean wingbeat"]
      uncertainty_hz: [Hz, "Half of a nominal 95% interval"]
      beats: [beats, "The beats that were seen"]
      explained: [share, "Of the wings' motion, that the beat and its overtone account for"]
      frame_rate: [1/s, "Of the frames in which a wing was seen"]
      alias_hz: [Hz, "The slowest other beat that would look the same at this frame rate"]
      note: [text, "Why the frequency is empty or in doubt"]
      amplitude_deg: [degrees, "The angle between a wing's two extreme directions within a beat", 3D]
      amplitude: [real length, "The straight distance between the tip's two extremes", 3D]
      unit: [text, "The unit of `amplitude`", 3D]
      wing_base: [text, "The keypoints at which the angle is taken", 3D]
      coverage: [share, "Of the bout's frames, those in which a wing was seen"]

  motion:
    rows: A row for each tracked animal in each frame.
    columns:
      source: *source
      frame: *frame
      time: *time
      track: *track
      x: [px, "The mean of the seen keypoints other than the wings, in this frame's picture"]
      y: [px, "As `x`. In a picture it grows downwards"]
      z: [real length, "As `x`", 3D]
      vx: [real length/s, "The velocity along x", 3D]
      vy: [real length/s, "The velocity along y", 3D]
      vz: [real length/s, "The velocity along z", 3D]
      heading: [degrees, "The direction of travel over the scene: 0 is to the right and 90 is up", 2D]
      speed_px: [px/s, "Speed over the scene, without the camera's motion", 2D]
      speed_body_lengths: [body lengths/s, "Speed over the track's body length"]
      speed: [real length/s, "Speed in real units"]
      unit: *speed_unit
      image_speed_px: [px/s, "Speed across the picture, with the camera's motion left in", 2D]
      scene_x: [px, "`x` in the first frame's pixels. Empty once the camera's motion is lost", 2D]
      scene_y: [px, "`y` in the first frame's pixels", 2D]
      nearest_neighbour_px: [px, "The distance from `x`, `y` to those of the nearest other animal", 2D]
      nearest_neighbour: [real length, "That distance in real units"]
      note: [text, "Why speed is empty"]

  posture:
    rows: A row for each animal in each frame or photo.
    columns:
      source: *source
      frame: *frame
      time: *time
      track: *track
      head_direction: [degrees, "Where the head points in the picture: 0 is to the right and 90 is up", 2D]
      head_azimuth_3d: [degrees, "From the lifted skeleton: 0 is to the right and 90 is away from the camera", 2D]
      head_elevation_3d: [degrees, "From the lifted skeleton, positive upwards", 2D]
      head_x: [none, "The head's direction as a unit vector", 3D]
      head_y: [none, "As `head_x`", 3D]
      head_z: [none, "As `head_x`", 3D]
      A-B-C: [degrees, "A column for each joint: the angle at keypoint B between A and C. 180 is straight"]
      A-B-C_3d: [degrees, "That angle in the lifted skeleton", 2D]

  occupancy:
    rows: A row for each square of the scene in which an animal's centre was.
    columns:
      source: *source
      x: [px, "The square's least x, in the first frame's pixels"]
      y: [px, "Its least y"]
      size: [px, "Its side, a 48th of the picture's longer one"]
      seconds: [s, "Time spent in it, summed over the animals"]

  trajectories:
    rows: The animals' smoothed paths for drawing, thinned to about 5,000 rows for each video.
    columns:
      source: *source
      track: *track
      part: [number, "Rows of a source with the same number form one unbroken line"]
      time: *time
      x: [px, "The body's centre, in the first frame's pixels"]
      y: [px, "As `x`"]
      z: [real length, "As `x`", 3D]

  boris_events:
    rows: A row for each event that was read from BORIS.
    columns:
      source: [text, "The run's video that it was scored on. Empty if none matches"]
      observation: [text, "The observation's id"]
      subject: [text, "The animal, as the scorer named it"]
      behavior: [text, "Its code in the ethogram"]
      modifiers: [text, "Its modifiers, joined by a vertical bar"]
      start: [s, "When it began, on the clock of the other tables"]
      end: [s, "When it ended. The same as `start` for a point event, and empty if it was never stopped"]
      duration: [s, "`end` less `start`"]
      comment: [text, "The scorer's"]

  dictionary:
    rows: A row for each column of the analysis.
    columns:
      table: [text, "The file's name without `.csv`"]
      column: [text, "The name in its header"]
      unit: [text, "Its unit, or `text`, `count` or `number`"]
      meaning: [text, "In plain words"]

results:
  poses:
    rows: Of `alula predict` and `alula lift`. A row for each keypoint of each animal in each frame or photo.
    columns:
      source: *source
      frame: *frame
      time: *time
      track: *track
      keypoint: [text, "Its name; see [Keypoints](keypoints.md)"]
      x: [px, "To the right, from the centre of the top-left pixel"]
      y: [px, "Downwards"]
      confidence: [share, "How sure the model is. Empty for a person's label"]
      state: [text, "`seen`, `inferred` (hidden or unsure) or `filled` (interpolated). Only seen points are measured"]
      x3d: [px, "The estimate in 3D, to the right"]
      y3d: [px, "Downwards"]
      z3d: [px, "Away from the camera"]
      track_name: [text, "The track's name. Only in a table with names or corrections"]
      placed_by: [text, "`model`, `person` or `interpolation`. Only in a table with names or corrections"]

  frames:
    rows: Of `alula predict` and `alula lift`. A row for each animal's box, and for each frame without an animal.
    columns:
      source: *source
      frame: *frame
      time: *time
      track: *track
      x1: [px, "The box's left edge"]
      y1: [px, "Its top"]
      x2: [px, "Its right edge"]
      y2: [px, "Its bottom"]
      score: *score
      link_confidence: [share, "How sure the tracker is that this is the animal of the track's previous row"]

  camera-motion/NAME:
    rows: Of a video whose [camera moved](camera-motion.md). Each row holds from its frame until the next row's.
    columns:
      frame: *frame
      step: [text, "From the previous frame: `still`, `moved`, or unknown because of `no_hold`, `covered` or a `cut`"]
      shot: [number, "0 while the view is tied to the first frame, and otherwise the frame at which the shot began"]
      xx: [none, "A point (x, y) of this frame lies in the scene at xx x + xy y + x0 and yx x + yy y + y0"]
      xy: [none, "See `xx`"]
      x0: [px, "See `xx`"]
      yx: [none, "See `xx`"]
      yy: [none, "See `xx`"]
      y0: [px, "See `xx`"]

  world:
    rows: Of `alula triangulate`. A row for each keypoint of each animal in each frame.
    columns:
      frame: *frame
      time: *time
      track: [number, "The animal's number"]
      keypoint: [text, "Its name"]
      x: [real length, "In the calibration's axes and unit"]
      y: [real length, "As `x`"]
      z: [real length, "As `x`"]
      error_px: [px, "The mean distance from the point's reprojection to the views that agree on it"]
      views: [count, "How many views agree on it"]
