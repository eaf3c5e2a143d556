// The traffic matrix: a row for each sender, and a column for each receiver.

class Matrix {
    static MARGIN = 44;

    constructor(traffic, ranks) {
        Object.assign(this, traffic, {ranks, canvas: byId('matrix')});
        byId('layer').append(...this.layers.map(layer => element('option', '', layer.name)));
        for (const id of ['layer', 'measure'])
            byId(id).addEventListener('change', () => this.paint());
        this.canvas.addEventListener('pointermove', event => showTooltip(this.describeCellAt(event), event));
        this.canvas.addEventListener('pointerleave', () => showTooltip(''));
        onLookChange(() => this.paint());
        this.paint();
    }

    get cells() { return this.layers[byId('layer').selectedIndex].cells; }

    describeBin(bin) {
        const first = bin * this.ranksABin, last = Math.min(this.ranks, first + this.ranksABin) - 1;
        return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
    }

    describeCellAt({offsetX, offsetY}) {
        const [column, row] = [offsetX, offsetY].map(offset => Math.floor((offset - Matrix.MARGIN) / this.cellSize));
        if (Math.min(row, column) < 0 || Math.max(row, column) >= this.bins)
            return '';
        const [, , bytes, count] = this.cells.find(([from, to]) => from === row && to === column) ?? [];
        return `${this.describeBin(row)} to ${this.describeBin(column)}\n` +
            (count ? `${formatBytes(bytes)} in ${formatCount(count, 'transfer')}` : 'nothing');
    }

    paintLabels(pen, side) {
        const {MARGIN} = Matrix;
        pen.fillStyle = cssValue('faint');
        for (let bin = 0; bin < this.bins; bin += roundStep(34 / this.cellSize)) {
            const middle = MARGIN + (bin + 0.5) * this.cellSize;
            pen.textAlign = 'center';
            pen.fillText(bin * this.ranksABin, middle, MARGIN - 10);
            pen.textAlign = 'right';
            pen.fillText(bin * this.ranksABin, MARGIN - 6, middle);
        }
        pen.textAlign = 'center';
        pen.fillText('to rank', MARGIN + side / 2, 12);
        pen.save();
        pen.rotate(-Math.PI / 2);
        pen.fillText('from rank', -MARGIN - side / 2, 7);
        pen.restore();
    }

    paint() {
        const {MARGIN} = Matrix, byBytes = byId('measure').value === 'bytes';
        const format = byBytes ? formatBytes : formatNumber, valueOf = cell => cell[byBytes ? 2 : 3];
        const room = Math.min(512, byId('traffic').clientWidth - MARGIN - 48);
        const size = this.cellSize = clamp(Math.floor(room / this.bins), 1, 72), side = size * this.bins;
        const pen = preparePen(this.canvas, MARGIN + side + 12, MARGIN + side), gap = size > 7 ? 1 : 0;
        const values = this.cells.map(valueOf), least = Math.min(...values), most = Math.max(...values);
        const [accent, card, text] = ['accent', 'card', 'text'].map(cssValue);
        this.canvas.style.width = `${MARGIN + side + 12}px`;
        this.paintLabels(pen, side);
        pen.fillStyle = cssValue('stripe');
        pen.fillRect(MARGIN, MARGIN, side, side);
        for (const cell of this.cells) {
            const x = MARGIN + cell[1] * size, y = MARGIN + cell[0] * size;
            const logAbove = value => Math.log1p(value) - Math.log1p(least);
            const strength = least === most ? 1 : logAbove(valueOf(cell)) / logAbove(most);
            pen.globalAlpha = 0.2 + 0.8 * strength;
            pen.fillStyle = accent;
            pen.fillRect(x, y, size - gap, size - gap);
            pen.globalAlpha = 1;
            pen.fillStyle = strength > 0.6 ? card : text;
            if (size >= 50)
                pen.fillText(format(valueOf(cell)), x + size / 2, y + size / 2, size - 4);
        }
        const sum = column => this.cells.reduce((total, cell) => total + cell[column], 0);
        byId('traffic-note').textContent = `${formatBytes(sum(2))} in ${formatCount(sum(3), 'transfer')}. ` +
            (least === most ? '' : `Shades go from ${format(least)} to ${format(most)}, logarithmically. `) +
            (this.ranksABin > 1 ? `Each row and column stands for ${this.ranksABin} ranks.` : '');
    }
}

function showTraffic(traffic, ranks) {
    if (traffic.layers.length)
        return new Matrix(traffic, ranks);
    for (const id of ['layer', 'measure', 'matrix'])
        byId(id).hidden = true;
    byId('traffic').classList.add('empty');
    byId('traffic-note').textContent = 'No call names both a sender and a receiver of data. ' +
        'Those like MPI_Allreduce leave the routes to the library.';
}
