from memoryreview.client.entry import start


def main() -> None:
    start("memoryreview.cli")


if __name__ == "__main__":
    main()
