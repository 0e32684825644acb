"""The features of each class, in the order that its function returns them."""

from itertools import product

MOMENT_ORDERS = [pqr for order in (2, 3, 4) for pqr in product(range(4, -1, -1), repeat=3) if sum(pqr) == order]
"""The powers of x, y and z."""

_CLASSES = {
    "shape": """Elongation Flatness LeastAxisLength MajorAxisLength Maximum2DDiameterColumn Maximum2DDiameterRow
        Maximum2DDiameterSlice Maximum3DDiameter MeshVolume MinorAxisLength Sphericity SurfaceArea SurfaceVolumeRatio
        VoxelVolume Compactness1 Compactness2 SphericalDisproportion""",
    "firstorder": """10Percentile 90Percentile Energy InterquartileRange Kurtosis Maximum MeanAbsoluteDeviation Mean
        Median Minimum Range RobustMeanAbsoluteDeviation RootMeanSquared Skewness TotalEnergy Variance
        StandardDeviation Entropy Uniformity""",
    "glcm": """Autocorrelation ClusterProminence ClusterShade ClusterTendency Contrast Correlation DifferenceAverage
        DifferenceEntropy DifferenceVariance Id Idm Idmn Idn Imc1 Imc2 InverseVariance JointAverage JointEnergy
        JointEntropy MaximumProbability SumAverage SumEntropy SumSquares MCC""",
    "glrlm": """GrayLevelNonUniformity GrayLevelVariance HighGrayLevelRunEmphasis LowGrayLevelRunEmphasis
        LongRunEmphasis LongRunHighGrayLevelEmphasis LongRunLowGrayLevelEmphasis ShortRunEmphasis
        ShortRunHighGrayLevelEmphasis ShortRunLowGrayLevelEmphasis RunEntropy RunLengthNonUniformity
        RunLengthNonUniformityNormalized RunVariance GrayLevelNonUniformityNormalized RunPercentage""",
    "glszm": """GrayLevelNonUniformity GrayLevelVariance HighGrayLevelZoneEmphasis LowGrayLevelZoneEmphasis
        LargeAreaEmphasis LargeAreaHighGrayLevelEmphasis LargeAreaLowGrayLevelEmphasis SmallAreaEmphasis
        SmallAreaHighGrayLevelEmphasis SmallAreaLowGrayLevelEmphasis ZoneEntropy SizeZoneNonUniformity
        SizeZoneNonUniformityNormalized ZoneVariance GrayLevelNonUniformityNormalized ZonePercentage""",
    "gldm": """GrayLevelNonUniformity GrayLevelVariance HighGrayLevelEmphasis LowGrayLevelEmphasis
        LargeDependenceEmphasis LargeDependenceHighGrayLevelEmphasis LargeDependenceLowGrayLevelEmphasis
        SmallDependenceEmphasis SmallDependenceHighGrayLevelEmphasis SmallDependenceLowGrayLevelEmphasis
        DependenceEntropy DependenceNonUniformity DependenceNonUniformityNormalized DependenceVariance""",
    "ngtdm": "Busyness Coarseness Complexity Contrast Strength",
    "moments": " ".join(f"Eta{p}{q}{r}" for p, q, r in MOMENT_ORDERS) + " J1 J2 J3 B3 B4",
}

FEATURES = {name: tuple(features.split()) for name, features in _CLASSES.items()}

ON_REQUEST = frozenset({"Compactness1", "Compactness2", "SphericalDisproportion", "StandardDeviation"})
"""Functions of other features, which a class gives only when they are named."""

TEXTURES = frozenset({"glcm", "glrlm", "glszm", "gldm", "ngtdm"})

BANDS = ("LLL", "LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")
"""Low or high pass along x, y and z."""
