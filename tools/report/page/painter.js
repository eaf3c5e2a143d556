// Draws one view of the timeline.

const GUTTER = 52, AXIS = 24, RIGHT_MARGIN = 64;
const ENDING_WORDS =
    new Map([['signal', 'crashed'], ['abort', 'aborted'], ['exit', 'exited'], ['incomplete', 'cut off']]);

class Painter {
    constructor(timeline) {
        const names = ['send', 'receive', 'wait', 'collective', 'medium', 'other', 'failed', 'suspect', 'stripe',
            'line', 'text', 'faint', 'accent', 'card', 'on-call'];
        this.timeline = timeline;
        this.colours = Object.fromEntries(names.map(name => [name, cssValue(name)]));
        this.pen = preparePen(timeline.canvas, timeline.width, timeline.height);
        this.firstLane = Math.max(0, timeline.laneAt(AXIS));
        this.lanes = timeline.lanes.slice(this.firstLane, timeline.laneAt(timeline.height) + 1);
    }

    paint() {
        const {pen, timeline} = this;
        this.clipped(0, () => this.lanes.forEach((lane, i) => this.paintBackground(lane, this.firstLane + i)));
        this.paintAxis();
        this.clipped(GUTTER, () => {
            this.lanes.forEach((lane, i) => this.paintLane(lane, this.firstLane + i));
            if (byId('arrows').checked)
                this.paintMessages();
            if (timeline.selected) {
                this.outline(timeline.selected, this.colours.text);
                pen.strokeStyle = pen.fillStyle = this.colours.accent;
                timeline.selected.messages.forEach(message => this.paintArrow(message, true));
            }
        });
        this.paintScrollMark();
    }

    clipped(left, paint) {
        this.pen.save();
        this.pen.beginPath();
        this.pen.rect(left, AXIS, this.timeline.width, this.timeline.height);
        this.pen.clip();
        paint();
        this.pen.restore();
    }

    write(text, x, y, colour, align = 'left') {
        this.pen.fillStyle = colour;
        this.pen.textAlign = align;
        this.pen.fillText(text, x, y);
    }

    paintBackground(lane, index) {
        const {pen, timeline, colours} = this, {laneHeight} = timeline, top = timeline.y(index);
        pen.fillStyle = colours.stripe;
        if (index % 2 && laneHeight > 4)
            pen.fillRect(0, top, timeline.width, laneHeight);
        pen.fillStyle = colours.faint;
        if (index && lane.node !== timeline.lanes[index - 1].node && laneHeight > 4)
            pen.fillRect(0, top, timeline.width, 0.5);
        if (index % roundStep(13 / laneHeight) === 0) {
            this.write(lane.label, GUTTER - 8, Math.max(top + laneHeight / 2, index ? 0 : AXIS + 6),
                lane.hasFailed ? colours.failed : colours.faint, 'right');
        }
    }

    // Ticks are evenly spaced on the screen, since time may not be.
    paintAxis() {
        const SPACING = 130, {pen, timeline, colours} = this;
        const timeAt = x => timeline.scale.time(timeline.positionAt(x));
        this.write('rank', GUTTER - 8, AXIS / 2, colours.faint, 'right');
        for (let x = GUTTER; x < timeline.width - 90 && timeline.positionAt(x) <= 1; x += SPACING) {
            const stepTo = other => Math.abs(timeAt(other) - timeAt(x)) || Infinity;
            const step = Math.min(stepTo(x - SPACING), stepTo(x + SPACING));
            pen.fillStyle = colours.line;
            pen.fillRect(x, 4, 1, timeline.height);
            this.write(formatTime(timeAt(x), step), x + 5, AXIS / 2, colours.faint);
        }
    }

    box(call) {
        const {timeline} = this, {laneHeight} = timeline;
        const inset = laneHeight < 5 ? 0 : laneHeight * Math.min(0.4, 0.13 + 0.12 * call.depth);
        const left = Math.max(GUTTER - 4, timeline.x(call.left));
        const width = Math.min(timeline.width + 4, timeline.x(call.right)) - left;
        return [left, timeline.y(call.lane) + inset, Math.max(call.failed ? 4 : 1, width > 4 ? width - 1 : width),
            Math.max(call.failed ? 2 : 0, laneHeight - 2 * inset)];
    }

    outline(call, colour) {
        this.pen.strokeStyle = colour;
        this.pen.lineWidth = 2;
        if (call.right >= this.timeline.from)
            this.pen.strokeRect(...this.box(call));
        this.pen.lineWidth = 1;
    }

    paintCall(call) {
        const {pen, colours} = this, [left, top, width, height] = this.box(call);
        pen.fillStyle = call.failed ? colours.failed : colours[call.kind];
        pen.fillRect(left, top, width, height);
        if (call.suspect && !call.failed)
            this.outline(call, colours.suspect);
        if (width < 24 || height < 11)
            return;
        const name = callName(call), full = name + (call.times > 1 ? ` ×${formatNumber(call.times)}` : '');
        const label = [call.site && `${full}   ${call.site}`, full, name.replace('MPI_', '')]
            .find(text => text && pen.measureText(text).width < width - 6);
        const ink = call.failed ? '#fff' : colours['on-call'];
        if (label)
            this.write(label, Math.max(left, GUTTER) + 4, top + height / 2 + 0.5, ink);
    }

    paintLane(lane, index) {
        const {pen, timeline, colours} = this, middle = timeline.y(index + 0.5);
        const last = timeline.positionAt(timeline.width);
        let paintedTo = -Infinity;
        for (const call of lane.calls) {
            const right = timeline.x(call.right);
            // Of many calls within one pixel, the first stands for all.
            if (call.right < timeline.from || call.left > last || (right < paintedTo + 1 && right >= paintedTo &&
                    !call.failed && !call.suspect))
                continue;
            this.paintCall(call);
            paintedTo = right;
        }
        const hasRoom = timeline.laneHeight >= 12;
        if (lane.cutBefore && lane.calls.length && hasRoom)
            this.write('⋯', timeline.x(lane.calls[0].left) - 4, middle, colours.faint, 'right');
        if (lane.cutAfter && lane.calls.length && hasRoom)
            this.write('⋯', timeline.x(lane.calls.at(-1).right) + 4, middle, colours.faint);
        if (!lane.showsEnding)
            return;
        const x = timeline.x(timeline.scale.position(lane.lastSeen));
        const colour = lane.endedItself ? colours.failed : colours.faint;
        pen.fillStyle = colour;
        pen.fillRect(x, timeline.y(index), 2, timeline.laneHeight);
        if (hasRoom)
            this.write(ENDING_WORDS.get(lane.ending) ?? lane.ending, x + 6, middle, colour);
    }

    // One that never arrived is dashed, and ends where both sides had begun.
    paintArrow({from, to, arrived}, hasHead) {
        const {pen, timeline} = this;
        const x1 = timeline.x(from.left), x2 = timeline.x(arrived ? to.right : Math.max(from.left, to.left));
        const y1 = timeline.y(from.lane + 0.5), y2 = timeline.y(to.lane + 0.5);
        pen.setLineDash(arrived ? [] : [3, 3]);
        pen.beginPath();
        pen.moveTo(x1, y1);
        pen.lineTo(x2, y2);
        pen.stroke();
        if (!hasHead)
            return;
        const angle = Math.atan2(y2 - y1, x2 - x1);
        pen.beginPath();
        pen.moveTo(x2, y2);
        for (const turn of [-0.4, 0.4])
            pen.lineTo(x2 - 7 * Math.cos(angle + turn), y2 - 7 * Math.sin(angle + turn));
        pen.fill();
    }

    // A crowd of arrows would hide the calls, so they fade, and then only some are drawn.
    paintMessages() {
        const MOST_ARROWS = 1500, {pen, timeline} = this, last = timeline.positionAt(timeline.width);
        const seen = new Set();
        for (const lane of this.lanes) {
            for (const call of lane.calls) {
                for (const message of call.messages) {
                    if (Math.max(message.from.left, message.to.right) >= timeline.from && message.from.left <= last)
                        seen.add(message);
                }
            }
        }
        const stride = seen.size / MOST_ARROWS, all = [...seen];
        pen.strokeStyle = pen.fillStyle = this.colours.text;
        const isInView = call => call.lane >= this.firstLane && call.lane < this.firstLane + this.lanes.length;
        for (let at = 0; at < all.length; at += Math.max(1, stride)) {
            const message = all[Math.floor(at)], isWhole = isInView(message.from) && isInView(message.to);
            pen.globalAlpha = clamp(6 / Math.sqrt(seen.size), 0.13, 0.75) / (isWhole ? 1 : 6);
            this.paintArrow(message, stride <= 1);
        }
        pen.globalAlpha = 1;
        pen.setLineDash([]);
    }

    paintScrollMark() {
        const {pen, timeline} = this, room = timeline.height - AXIS, count = timeline.lanes.length;
        const part = room / timeline.laneHeight / count;
        pen.fillStyle = this.colours.faint;
        if (part < 0.999)
            pen.fillRect(0, AXIS + room * timeline.topLane / count, 3, Math.max(6, room * part));
    }
}
