// The timeline's view, and how mouse and keyboard move it.

const TALLEST_LANE = 28, FOCUSED_LANE = 18, TALLEST_CANVAS = 576;

class Timeline {
    constructor(facts) {
        this.canvas = byId('lanes');
        this.calls = readCalls(facts.timeline);
        this.lanes = makeLanes(facts.timeline.ranks, this.calls);
        this.scales = makeScales(this.lanes);
        this.focus = this.calls[facts.timeline.focus];
        const homeLane = this.lanes.find(lane => lane.rank === facts.failures[0]?.rank) ?? this.lanes[0];
        this.home = this.focus ?? homeLane.calls.at(-1);
        this.width = this.canvas.clientWidth;
        this.height = AXIS + Math.min(TALLEST_CANVAS, this.lanes.length * TALLEST_LANE);
        this.useScale();
        this.describeExcerpt(facts);
        this.listenToPointer();
        this.listenToControls();
        this.showFocus();
    }

    // The view is `span` wide from position `from`, and begins with `topLane`.
    get plotWidth() { return Math.max(1, this.width - GUTTER - RIGHT_MARGIN); }
    x(position) { return GUTTER + (position - this.from) / this.span * this.plotWidth; }
    y(lane) { return AXIS + (lane - this.topLane) * this.laneHeight; }
    positionAt(x) { return this.from + (x - GUTTER) / this.plotWidth * this.span; }
    laneAt(y) { return Math.floor(this.topLane + (y - AXIS) / this.laneHeight); }
    get lanesInView() { return (this.height - AXIS) / this.laneHeight; }

    useScale() {
        this.scale = byId('compress').checked ? this.scales.compressed : this.scales.linear;
        for (const call of this.calls) {
            call.left = this.scale.position(call.start);
            call.right = this.scale.position(call.end);
        }
    }

    describeExcerpt({run, timeline, failures}) {
        const held = this.calls.reduce((sum, call) => sum + call.times, 0), shown = timeline.ranks.length;
        const isCut = shown < run.ranks || timeline.ranks.some(rank => rank.cutBefore || rank.cutAfter);
        const subject = !this.focus ? 'end' : failures.length ? 'failure' : 'finding';
        byId('show-focus').textContent = subject[0].toUpperCase() + subject.slice(1);
        byId('excerpt').textContent = !isCut ? 'All calls are here.' :
            `Of ${formatCount(run.calls, 'call')}, the ${formatNumber(held)} nearest the ${subject} are here` +
            (shown < run.ranks ? `, from ${formatCount(shown, 'rank')}.` : '.');
    }

    // Keeps the view within the contents, and draws it once for each frame.
    update() {
        this.span = clamp(this.span, 1e-12, 1);
        this.from = clamp(this.from, 0, 1 - this.span);
        this.laneHeight = clamp(this.laneHeight, (this.height - AXIS) / this.lanes.length, TALLEST_LANE);
        this.topLane = clamp(this.topLane, 0, this.lanes.length - this.lanesInView);
        const start = this.scale.time(this.from), length = this.scale.time(this.from + this.span) - start;
        const first = this.lanes[Math.floor(this.topLane)], last = this.lanes[this.laneAt(this.height - 0.01)];
        byId('view').textContent =
            `${formatDuration(length)} from ${formatTime(start, length / 100)}, ranks ${first.rank}-${last.rank}`;
        this.frame ??= requestAnimationFrame(() => {
            this.frame = null;
            this.width = this.canvas.clientWidth;
            new Painter(this).paint();
        });
    }

    zoomTime(factor, x = GUTTER + this.plotWidth / 2) {
        const position = this.positionAt(x);
        if (factor < 1 && this.scale.time(this.from + this.span) - this.scale.time(this.from) < 10)
            return;
        this.span = Math.min(1, this.span * factor);
        this.from += position - this.positionAt(x);
        this.update();
    }

    zoomLanes(factor, y = (AXIS + this.height) / 2) {
        const before = this.laneHeight;
        this.laneHeight = Math.min(TALLEST_LANE, before / factor);
        this.topLane += (y - AXIS) / before - (y - AXIS) / this.laneHeight;
        this.update();
    }

    move(dx, dy) {
        this.from += dx / this.plotWidth * this.span;
        this.topLane += dy / this.laneHeight;
        this.update();
    }

    showAll() {
        Object.assign(this, {from: 0, span: 1, topLane: 0, laneHeight: 0});
        this.update();
    }

    // Shows a call with those that led up to it. What follows gets less room than they do.
    centreOn(call) {
        const BEFORE = 12, AFTER = 4, {calls} = this.lanes[call.lane], index = calls.indexOf(call);
        this.from = index > BEFORE ? calls[index - BEFORE].left : calls[0].left;
        this.span = Math.max(call.right, calls[index + AFTER]?.right ?? 1) - this.from;
        if (index > BEFORE)
            this.span = Math.min(this.span, 1.8 * (call.left - this.from));
        this.laneHeight = Math.max(FOCUSED_LANE, (this.height - AXIS) / this.lanes.length);
        this.topLane = Math.round(call.lane - this.lanesInView / 2);
        this.update();
    }

    showFocus() {
        if (this.home)
            this.centreOn(this.home);
        else
            this.showAll();
    }

    findCall(rank, number) {
        return this.lanes.filter(lane => lane.rank === rank).flatMap(lane => lane.calls)
            .find(call => call.number === number);
    }

    select(call) {
        this.selected = call;
        byId('selection').hidden = !call;
        byId('selection').textContent = call ? describeCall(call) : '';
        this.update();
    }

    reveal(call) {
        this.centreOn(call);
        this.select(call);
        byId('timeline').scrollIntoView({block: 'nearest'});
        this.canvas.focus({preventScroll: true});
    }

    step(direction) {
        const current = this.selected ?? this.home;
        if (!current)
            return;
        const {calls} = this.lanes[current.lane];
        const call = calls[calls.indexOf(current) + (this.selected ? direction : 0)] ?? current;
        if (call.right < this.from || call.left > this.from + this.span)
            this.from = call.left - this.span / 2;
        this.select(call);
    }

    // The nearest within a few pixels; of nested ones, the innermost.
    callAt(x, y) {
        let best, bestDistance = 4;
        for (const call of x >= GUTTER && y >= AXIS && this.lanes[this.laneAt(y)]?.calls || []) {
            const distance = Math.max(0, this.x(call.left) - x, x - this.x(call.right));
            if (distance <= bestDistance)
                [best, bestDistance] = [call, distance];
        }
        return best;
    }

    listenToPointer() {
        const {canvas} = this;
        let drag = null;
        canvas.addEventListener('wheel', event => {
            event.preventDefault();
            const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
            const factor = Math.exp(clamp((event.deltaY || event.deltaX) * unit / 400, -1, 1));
            if (event.shiftKey)
                this.zoomLanes(factor, event.offsetY);
            else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
                this.move(event.deltaX * unit, 0);
            else
                this.zoomTime(factor, event.offsetX);
            showTooltip('');
        }, {passive: false});
        canvas.addEventListener('pointerdown', event => {
            drag = event.button ? null : {x: event.clientX, y: event.clientY, distance: 0};
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener('pointermove', event => {
            const call = !drag && this.callAt(event.offsetX, event.offsetY);
            showTooltip(call && describeCall(call), event);
            if (!drag)
                return;
            const dx = drag.x - event.clientX, dy = drag.y - event.clientY;
            drag = {x: event.clientX, y: event.clientY, distance: drag.distance + Math.hypot(dx, dy)};
            this.move(dx, dy);
        });
        canvas.addEventListener('pointerup', event => {
            if (drag && drag.distance < 4)
                this.select(this.callAt(event.offsetX, event.offsetY));
            drag = null;
        });
        canvas.addEventListener('pointercancel', () => drag = null);
        canvas.addEventListener('pointerleave', () => showTooltip(''));
    }

    listenToControls() {
        const keys = new Map(Object.entries({
            '+': () => this.zoomTime(0.5), '=': () => this.zoomTime(0.5), '-': () => this.zoomTime(2),
            ']': () => this.zoomLanes(0.5), '[': () => this.zoomLanes(2),
            'ArrowLeft': () => this.move(-120, 0), 'ArrowRight': () => this.move(120, 0),
            'ArrowUp': () => this.move(0, -72), 'ArrowDown': () => this.move(0, 72),
            'n': () => this.step(1), 'p': () => this.step(-1), 'Escape': () => this.select(null),
            '0': () => this.showAll(), 'f': () => this.showFocus(),
        }));
        this.canvas.addEventListener('keydown', event => {
            if (!keys.has(event.key) || event.metaKey || (event.ctrlKey && !event.altKey))
                return;
            event.preventDefault();
            keys.get(event.key)();
        });
        for (const [id, key] of [['zoom-in', '+'], ['zoom-out', '-'], ['show-all', '0'], ['show-focus', 'f']])
            byId(id).addEventListener('click', keys.get(key));
        byId('arrows').addEventListener('change', () => this.update());
        byId('compress').addEventListener('change', () => {
            const start = this.scale.time(this.from), end = this.scale.time(this.from + this.span);
            this.useScale();
            this.from = this.scale.position(start);
            this.span = this.scale.position(end) - this.from;
            this.update();
        });
        onLookChange(() => this.update());
    }
}
