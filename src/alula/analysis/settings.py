"""The thresholds that turn poses into events."""

from typing import Literal

from pydantic import Field

from alula.core.settings import CheckedSettings


class EventSettings(CheckedSettings):
    """What counts as an event. Lengths are in the animal's own body lengths, and times are real seconds.

    Attributes:
        smoothing_s: The window of the running median that takes stray points out of positions.
        max_gap_s: A bout goes on over a gap this long, if it is the same on both sides.
        max_loss_s: A visit, and the distance travelled, go on over a loss of the animal this long.
        rejoin_distance: A track that starts this near to where the only lost one ended continues its visit. 0 never
            joins tracks.
        zone_keypoint: The keypoint that must be in a zone, for zones that name none. By default, the body's centre.
        border_margin: How far past a zone's border the animal must go to have clearly entered or left.
        min_visit_s: A stay that never gets past that margin must last this long.
        moving_speed: Body lengths a second at which moving starts. It ends at half of that.
        min_move_s: The shortest bout of moving, such as a hop.
        min_bout_s: The shortest bout of resting or gliding.
        min_step: Distance grows only once the body is this far from where it was last counted.
        glide_spread: How far from the body's axis a wing must reach to be spread.
        glide_wing_motion: The most that a gliding bird's wings move against its body in a fifteenth of a second.
        flight_speed: Body lengths a second from which a bird may be in flight, so that its head is not judged. An
            animal that is lost or found at this speed is taken to be leaving or arriving.
        near_flight_s: A bird that keeps moving between two bouts of flapping this close is in the air. Its head is
            not judged while it moves this soon before or after a flight.
        view: "side" if up in the picture is up in the world, "top" if not. "auto" takes a bird or person whose
            underside is below its back as seen from the side.
        face_confidence: The head is judged only where the bill, nose or an eye has this confidence.
        head_down_level: The head is down when it is less than this above the middle of the trunk.
        tail_up_level: A bird whose face is hidden has its head down when its tail is this far above that middle.
        min_head_bout_s: The shortest bout of head-up or head-down.
        min_turn_deg: The smallest head turn.
        turn_speed_deg_s: Degrees a second from which the head is turning.

    Raises:
        AlulaError: If a value is out of range.
    """

    smoothing_s: float = Field(default=0.15, ge=0, le=2)
    max_gap_s: float = Field(default=0.25, ge=0)
    max_loss_s: float = Field(default=3.0, ge=0)
    rejoin_distance: float = Field(default=1.0, ge=0)
    zone_keypoint: str | None = None
    border_margin: float = Field(default=0.1, ge=0)
    min_visit_s: float = Field(default=0.3, ge=0)
    moving_speed: float = Field(default=0.3, gt=0)
    min_move_s: float = Field(default=0.15, ge=0)
    min_bout_s: float = Field(default=0.3, ge=0)
    min_step: float = Field(default=0.25, gt=0)
    glide_spread: float = Field(default=0.3, gt=0)
    glide_wing_motion: float = Field(default=0.15, gt=0)
    flight_speed: float = Field(default=3.0, gt=0)
    near_flight_s: float = Field(default=3.0, ge=0)
    view: Literal["auto", "side", "top"] = "auto"
    face_confidence: float = Field(default=0.5, ge=0, le=1)
    head_down_level: float = 0.0
    tail_up_level: float = Field(default=0.1, gt=0)
    min_head_bout_s: float = Field(default=0.15, ge=0)
    min_turn_deg: float = Field(default=20.0, gt=0, le=180)
    turn_speed_deg_s: float = Field(default=100.0, gt=0)
