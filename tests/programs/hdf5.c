/* Writes two datasets in parallel, one collectively in chunks and one independently, and reads them back. */
#include <hdf5.h>
#include <stdio.h>

enum { ROWS = 24, COLUMNS = 16 };

/* Each rank has every size-th row, starting at `first`. */
static void transfer(hid_t dataset, int first, int size, H5FD_mpio_xfer_t mode, int writes, double *rows)
{
    hid_t in_file = H5Dget_space(dataset), how = H5Pcreate(H5P_DATASET_XFER);
    hid_t in_memory = H5Screate_simple(2, (hsize_t[]){ROWS, COLUMNS}, NULL);
    H5Sselect_hyperslab(in_file, H5S_SELECT_SET, (hsize_t[]){first, 0}, (hsize_t[]){size, 1},
                        (hsize_t[]){ROWS, 1}, (hsize_t[]){1, COLUMNS});
    H5Pset_dxpl_mpio(how, mode);
    if (writes)
        H5Dwrite(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, how, rows);
    else
        H5Dread(dataset, H5T_NATIVE_DOUBLE, in_memory, in_file, how, rows);
    H5Pclose(how);
    H5Sclose(in_memory);
    H5Sclose(in_file);
}

int main(void)
{
    static const char *const names[] = {"chunked", "contiguous"};
    static const H5FD_mpio_xfer_t modes[] = {H5FD_MPIO_COLLECTIVE, H5FD_MPIO_INDEPENDENT};
    static double rows[ROWS * COLUMNS];
    int rank, size, wrong = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), chunks = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_chunk(chunks, 2, (hsize_t[]){10, COLUMNS / 2});
    hid_t space = H5Screate_simple(2, (hsize_t[]){(hsize_t)ROWS * size, COLUMNS}, NULL);

    hid_t file = H5Fcreate("field.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        rows[i] = rank * 1000 + i;
    for (int set = 0; set < 2; set++) {
        hid_t dataset = H5Dcreate(file, names[set], H5T_NATIVE_DOUBLE, space, H5P_DEFAULT,
                                  set == 0 ? chunks : H5P_DEFAULT, H5P_DEFAULT);
        transfer(dataset, rank, size, modes[set], 1, rows);
        H5Dclose(dataset);
    }
    H5Fclose(file);

    int neighbour = (rank + 1) % size;
    file = H5Fopen("field.h5", H5F_ACC_RDONLY, access);
    for (int set = 0; set < 2; set++) {
        hid_t dataset = H5Dopen(file, names[set], H5P_DEFAULT);
        transfer(dataset, neighbour, size, modes[set], 0, rows);
        H5Dclose(dataset);
        for (int i = 0; i < ROWS * COLUMNS; i++)
            wrong += rows[i] != neighbour * 1000 + i;
    }
    H5Fclose(file);
    H5Sclose(space);
    H5Pclose(chunks);
    H5Pclose(access);
    printf("%d values are wrong\n", wrong);
    MPI_Finalize();
    return wrong != 0;
}
